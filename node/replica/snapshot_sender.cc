#include "node/replica/snapshot_sender.h"

#include <deque>

#include "node/replica/owned_data.h"

namespace roundel::node {
namespace {

constexpr size_t kChunkBytes = 256 << 10;
// With the size of a chunk, this makes 64 MiB a second at most.
constexpr Duration kChunkInterval = 4ms;
// How often one chunk is offered to a follower whose disk is behind.
constexpr int kOffers = 100;

// Reads up to a chunk of rows, and takes them off the front of `ranges`.
std::string NextRows(const store::Reader& view, std::deque<store::Range>& ranges) {
  store::Batch rows;
  for (; !ranges.empty(); ranges.pop_front()) {
    for (auto row = view.Scan(ranges.front(), store::Direction::kForward); row->valid();
         row->Next()) {
      if (rows.bytes().size() >= kChunkBytes) {
        ranges.front().begin = row->key();
        return std::move(rows).bytes();
      }
      rows.Put(row->key(), row->value());
    }
  }
  return std::move(rows).bytes();
}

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
                        wire::SnapshotChunk::End end) {
  const std::unique_ptr<store::Reader> view = host.store().Pin();
  const std::vector<store::Range> owned = OwnedRanges(*view, group);
  std::deque<store::Range> ranges(owned.begin(), owned.end());

  wire::Request request;
  request.set_partition(group.id());
  wire::SnapshotChunk& chunk = *request.mutable_snapshot_chunk();
  chunk.set_to_replica(follower.replica.value);
  chunk.set_transfer(host.loop().Random());
  for (uint64_t sequence = 0; !ranges.empty(); ++sequence) {
    const Instant next_at = host.loop().Now() + kChunkInterval;
    chunk.set_sequence(sequence);
    chunk.set_rows(NextRows(*view, ranges));
    if (ranges.empty()) *chunk.mutable_end() = end;
    const bool taken = co_await Offer(host, follower.node, request);
    if (!taken) co_return false;
    if (!ranges.empty()) co_await Sleep(host.loop(), next_at - host.loop().Now());
  }
  co_return true;
}

}  // namespace roundel::node
