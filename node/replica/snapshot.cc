#include "node/replica/snapshot.h"

#include "node/replica/owned_data.h"
#include "node/replica/row_pages.h"
#include "node/store/keys.h"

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

// Small enough not to hold up the loop's other groups.
constexpr size_t kCopyBytes = 256 << 10;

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

SnapshotStage::SnapshotStage(store::Store& store, const wire::Partition& group)
    : store_(store), group_(group), prefix_(store::StagingPrefix({group.id()})) {}

bool SnapshotStage::Add(const wire::SnapshotChunk& chunk) {
  store::Batch batch;
  const bool first = chunk.sequence() == 0;
  if (!first && (chunk.transfer() != transfer_ || chunk.sequence() != next_sequence_)) return false;

  store::Batch rows;
  bool ours = true;
  store::Batch::ForEach(chunk.rows(), [&](const store::Batch::Change& row) {
    ours = ours && row.kind == store::Batch::Kind::kPut && Owns(group_, row.key);
    rows.Put(prefix_ + std::string(row.key), row.operand);
  });
  if (!ours) return false;

  if (first) Discard(batch);
  batch.Append(rows.bytes());
  store_.Write(batch);
  transfer_ = chunk.transfer();
  next_sequence_ = chunk.sequence() + 1;
  return true;
}

void SnapshotStage::ClearGroup(store::Batch& batch) const {
  DeleteOwnedRows(store_, group_, batch);
}

bool SnapshotStage::CopySome() {
  const auto row =
      store_.Scan({prefix_ + copy_from_, PrefixEnd(prefix_)}, store::Direction::kForward);
  store::Batch batch;
  for (; row->valid() && batch.bytes().size() < kCopyBytes; row->Next()) {
    batch.Put(row->key().substr(prefix_.size()), row->value());
  }
  store_.Write(batch);
  if (!row->valid()) return false;
  copy_from_ = row->key().substr(prefix_.size());
  return true;
}

void SnapshotStage::Discard(store::Batch& batch) {
  const store::Range staged = store::Prefixed(prefix_);
  if (store_.Scan(staged, store::Direction::kForward)->valid()) {
    batch.DeleteRange(staged.begin, staged.end);
  }
  next_sequence_ = 0;
  copy_from_.clear();
}

}  // namespace roundel::node
