#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "node/partition/effect.h"
#include "node/partition/expiry_schedule.h"
#include "node/partition/outbox.h"
#include "node/partition/statistics.h"
#include "node/partition/undo_rows.h"
#include "node/replica/leadership.h"

namespace roundel::node {

// The key of the size of the item collection that the effect's item is in.
std::string CollectionKeyOf(const wire::Partition& group, const Effect& effect);

// Builds a partition's next log entry: rows of items and indexes, the counts that follow them,
// expiry rows, stream records, and what is owed to global indexes. Rows are stamped with the
// entry's index as they are added, so nothing else may be proposed until this entry has been.
class Edit {
 public:
  Edit(Leadership& leadership, const wire::Partition& group, WallTime now, Outbox& outbox,
       ExpirySchedule& schedule, Statistics& statistics);

  // No two effects may be on one item.
  void Add(const Effect& effect);
  // Puts or, without `next`, deletes a row of a table or an index.
  void SetRow(TableId id, std::string_view key, std::optional<uint64_t> old_size,
              const Content* next);
  // The same, for a row that may or may not be there, and that this edit has not changed.
  void ReplaceRow(TableId id, std::string_view key, const Content* next);
  void AddUndoRow(TableId history, ChangeId change, const Content& undo);
  // Puts only the row of the time index. `size` is the undo row's.
  void IndexUndoRow(TableId history, ChangeId change, uint64_t size);
  // As SetRow, for a global index, wherever its row is.
  void Send(const cluster::Index& index, const std::string& key, const Content* next);
  void MoveExpiry(const cluster::Table& table, std::string_view key, std::optional<uint64_t> from,
                  std::optional<uint64_t> to);
  // Sends an expiry row to the partition that has taken its item in a split.
  void SendExpiry(const cluster::Table& table, const std::string& key, uint64_t due);

  store::Batch& changes() { return changes_; }
  size_t bytes() const { return changes_.bytes().size() + outbox_bytes_; }
  bool has_room_for_record() const;
  // Leaves the edit empty.
  store::Batch Finish();

 private:
  void AddToIndex(const Effect::OnIndex& change);
  void Record(const wire::Stream& stream, const wire::StreamRecord& record);

  Leadership& leadership_;
  const wire::Partition& group_;
  PartitionId partition_;
  WallTime now_;
  Outbox& outbox_;
  ExpirySchedule& schedule_;
  Statistics& statistics_;
  store::Batch changes_;
  // The growth of each, modulo 2^64.
  RowCounts counts_;
  std::map<std::string, uint64_t> collections_;
  wire::OutboxRecord outbox_record_;
  size_t outbox_bytes_ = 0;
  uint64_t records_ = 0;
};

}  // namespace roundel::node
