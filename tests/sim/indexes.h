#pragma once

#include <string>

#include "tests/sim/workload.h"

namespace roundel::sim {

// Waits until each of the table's indexes is active and equals one computed afresh from its items,
// and until the counts in its description are exact. If that never comes, says what differs.
absl::Status AwaitExactIndexes(Cluster& cluster, const std::string& table);

// Puts, updates, deletes and transactions on a table with a local and a global index, while
// another global index is added, backfilled and removed again and again.
class Indexes final : public Workload {
 public:
  explicit Indexes(Cluster& cluster);

 private:
  Task<> Step() override;
  absl::Status Check() override;

  template <typename Request>
  Task<> Write(Request request);
  Task<> ChangeIndexes();
  Key AnyKey();
  router::PutItemRequest AnyPut(const Key& key);
  router::UpdateItemRequest AnyUpdate();
  router::TransactWriteItemsRequest AnyTransaction();

  bool backfilling_ = false;
};

}  // namespace roundel::sim
