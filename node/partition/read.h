#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>

#include "cluster/table.h"
#include "item/expression.h"
#include "node/partition/stored_item.h"
#include "node/store/store.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// What one partition has applied of one table and its indexes.
struct TableRows {
  const store::Reader& store;
  const wire::Partition& partition;
  const cluster::Table& table;
  const wire::Settings& settings;
};

// Answers a ReadRange bit by bit, from the rows as they were when it was made. The request and what
// the source shows of the catalog must outlive it.
class PageRead {
 public:
  PageRead(const TableRows& source, const wire::Request& request);

  // Does no more than `work` (node/partition/work.h), and says whether the page is finished.
  bool Advance(uint64_t work) { return Advance(work, /*at_least_once=*/false); }
  // Call it before the store changes, if the page is to be finished later.
  void Detach(const store::Store& store);
  // After that, for any thread. It takes the next row even if that is more than `work`.
  bool Resume(uint64_t work) { return Advance(work, /*at_least_once=*/true); }

  uint64_t bytes() const { return bytes_ + fetched_bytes_; }
  // With its charges.
  absl::StatusOr<wire::Reply> Finish() &&;

 private:
  bool Advance(uint64_t work, bool at_least_once);
  absl::Status DecodeExpressions();
  // `whole` is the item that an index entry stands for, if it was fetched.
  void Add(const StoredItem& row, const std::optional<StoredItem>& whole);
  bool full() const;

  const wire::Request& request_;
  const wire::ReadRange& read_;
  const cluster::Table& table_;
  const wire::Settings& settings_;
  const store::Reader* store_;
  std::unique_ptr<store::Reader> pinned_;
  std::unique_ptr<store::Cursor> row_;

  // Nothing until the expressions have been decoded.
  std::optional<absl::Status> status_;
  std::optional<item::Condition> filter_;
  std::optional<item::Projection> projection_;
  uint64_t work_per_byte_ = 1;

  wire::Reply reply_;
  uint64_t bytes_ = 0;
  uint64_t fetched_bytes_ = 0;
};

// The most that a PageRead can get through with that much work.
store::FirstRows FirstRowsOf(const wire::Partition& partition, const wire::ReadRange& read,
                             uint64_t work);

// These answer a request of their kind, with its charges.
wire::Reply ReadItem(const TableRows& source, const wire::Request& request);
wire::Reply Measure(const TableRows& source, const wire::Measure& measure);
// The count and the size of one table's or index's rows.
wire::Measures::Part MeasurePart(const store::Reader& store, PartitionId partition, TableId id);

}  // namespace roundel::node
