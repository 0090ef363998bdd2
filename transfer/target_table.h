#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>

#include "item/value.h"
#include "roundel/v1/table.pb.h"
#include "transfer/copy_state.h"
#include "transfer/table.h"

namespace roundel::transfer {

// The Roundel table that a copy writes.
//
// An item that is older than an index may not fit it. The source keeps such an item out of the
// index, but a put of it is refused. So the index is removed when the first is met, and added again
// later, and its backfill then leaves them out. That is done only to an index that the source has
// too, and only if the table had no items when the copy began, as nobody then relies on it yet.
//
// Once it is open, any thread may call Put and Erase.
class TargetTable {
 public:
  // Is told of an item that the table refuses, and returns OK if the writing is to go on.
  using Refused = std::function<absl::Status(const absl::Status& cause)>;

  explicit TargetTable(const TableOptions& options);

  // Creates the table if it is missing. `design` is the source's.
  absl::Status Open(const v1::CreateTableRequest& design);

  const item::KeySchema& key() const { return table_.key(); }
  // Differs from that of any other table, even of one that had the same name.
  const std::string& identity() const { return identity_; }
  absl::StatusOr<bool> IsEmpty();

  // These take any number of distinct keys.
  absl::Status Put(std::span<const item::Item> items, Checkpoint& checkpoint,
                   const Refused& refused, const std::stop_token& stop);
  absl::Status Erase(std::span<const item::Item> keys, const std::stop_token& stop);

  // Takes the next step in putting back the indexes that were removed, and returns whether they can
  // all be read. No Put may be under way. Fails if the table is not the one that was opened.
  absl::StatusOr<bool> RestoreIndexes(Checkpoint& checkpoint);
  // Fails if the table is not the one that was opened.
  absl::StatusOr<v1::TableDescription> Describe();

 private:
  absl::Status PutUnfit(const item::Item& item, Checkpoint& checkpoint,
                        const std::stop_token& stop);
  // Returns whether any index that `item` does not fit is off the table, by now or earlier.
  absl::StatusOr<bool> RemoveIndexesAgainst(const item::Item& item, Checkpoint& checkpoint);

  const TableOptions options_;
  Table table_;
  client::Client client_;
  v1::CreateTableRequest design_;
  std::string identity_;
  // Held while indexes are removed.
  std::mutex indexes_mutex_;
};

}  // namespace roundel::transfer
