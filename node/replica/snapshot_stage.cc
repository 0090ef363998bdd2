#include "node/replica/snapshot_stage.h"

#include "node/replica/owned_data.h"
#include "node/store/keys.h"

namespace roundel::node {
namespace {

// Small enough not to hold up the loop's other groups.
constexpr size_t kCopyBytes = 256 << 10;

}  // namespace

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
  for (const store::Range& range : OwnedRanges(store_, group_)) {
    batch.DeleteRange(range.begin, range.end);
  }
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
