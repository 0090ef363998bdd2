// What TransactWriteItems and TransactGetItems share.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "router/errors.h"
#include "router/ops/call_partition.h"
#include "router/ops/items/batch.h"

namespace roundel::router {

// A transaction's items, gathered into one request for each partition.
class TransactionPlan {
 public:
  struct Part {
    PartitionId partition;
    // Of its first item.
    Token token;
    wire::Request request;
    // Where its items are in the transaction.
    std::vector<size_t> places;
  };
  using Replies = std::vector<absl::StatusOr<wire::Reply>>;

  explicit TransactionPlan(const cluster::Catalog& catalog) : catalog_(catalog) {}

  // Adds the next item by its encoded key, and gives the request that it belongs in.
  absl::StatusOr<wire::Request*> Add(const Table& table, const std::string& key);
  // Adds the next item as one that is invalid.
  void Reject(const Table& table, const absl::Status& fault);
  // A cancellation if any was rejected, but an empty key fails the request as a whole.
  absl::Status status() const;

  const Table& TableAt(size_t place) const { return tables_[place]; }
  const std::string& KeyAt(size_t place) const { return keys_[place]; }
  std::vector<TransactionQueue::Item> items() const;
  std::vector<Part>& parts() { return parts_; }

  // Gathers the items afresh if a partition has split. It keeps only their writes or gets.
  void FollowSplits(const cluster::Proxy& proxy);
  // Sends every part's request.
  Task<Replies> Send(Context context) const;
  // If so, follow the splits and send again.
  static bool MetSplit(const Replies& replies);
  // The replies for the items, in the transaction's order, or else what failed a part as a whole.
  absl::StatusOr<std::vector<wire::Reply>> ItemsOf(Replies replies) const;
  // A cancellation unless every item's outcome is OK.
  absl::Status StatusOfItems(const std::vector<wire::Reply>& items) const;

 private:
  wire::Request& AddToPart(PartitionId partition, size_t place);

  const cluster::Catalog& catalog_;
  std::vector<Part> parts_;
  std::map<PartitionId, size_t> part_of_;
  DistinctKeys distinct_;
  // One for each item.
  std::vector<TableRef> tables_;
  std::vector<std::string> keys_;
  std::vector<absl::Status> faults_;
};

// A random pause that grows with `failures`, so that rivals fall out of step.
Duration ConflictPause(Loop& loop, int failures);

}  // namespace roundel::router
