#include "node/replica/snapshot_sender.h"

#include "node/replica/row_pages.h"

namespace roundel::node {
namespace {

// With the size of a page, this makes 64 MiB a second at most.
constexpr Duration kChunkInterval = 4ms;
// How often one chunk is offered to a follower whose disk is behind.
constexpr int kOffers = 100;

Task<bool> Offer(Host& host, NodeId node, const wire::Request& request) {
  for (int offer = 0; offer < kOffers; ++offer) {
    const std::optional<wire::Reply> reply = co_await host.CallInBulk(node, request);
    if (!reply || reply->outcome() != wire::OVERLOADED) {
      co_return reply && reply->outcome() == wire::OK;
    }
    co_await Sleep(host.loop(), 100ms);
  }
  co_return false;
}

}  // namespace

Task<bool> SendSnapshot(Host& host, wire::Partition group, raft::Member follower,
                        wire::SnapshotChunk::End end, std::function<bool(size_t bytes)> go_on) {
  RowPages pages(host.store(), group);
  wire::Request request;
  request.set_partition(group.id());
  wire::SnapshotChunk& chunk = *request.mutable_snapshot_chunk();
  chunk.set_to_replica(follower.replica.value);
  chunk.set_transfer(host.loop().Random());
  for (uint64_t sequence = 0; !pages.done(); ++sequence) {
    const Instant next_at = host.loop().Now() + kChunkInterval;
    chunk.set_sequence(sequence);
    chunk.set_rows(pages.Next().bytes());
    if (!go_on(chunk.rows().size())) co_return false;
    if (pages.done()) *chunk.mutable_end() = end;
    const bool taken = co_await Offer(host, follower.node, request);
    if (!taken) co_return false;
    host.metrics().snapshot_sent_bytes.Increment(static_cast<double>(chunk.rows().size()));
    if (!pages.done()) co_await Sleep(host.loop(), next_at - host.loop().Now());
  }
  co_return true;
}

}  // namespace roundel::node
