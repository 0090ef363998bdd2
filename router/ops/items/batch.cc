#include "router/ops/items/batch.h"

#include <algorithm>

#include "router/errors.h"
#include "router/faults.h"

namespace roundel::router {

absl::Status DistinctKeys::Add(const Table& table, const std::string& key) {
  if (seen_.emplace(table.id(), key).second) return absl::OkStatus();
  return Invalid("Provided list of item keys contains duplicates");
}

Context ContextOfItem(Context batch, size_t place) {
  if (batch.faults != nullptr && place > 0 && batch.faults->LeavesUnprocessed()) {
    batch.throttled = true;
  }
  return batch;
}

void BatchTally::Processed(const ConsumedCapacity& cost) { AddCost(cost, consumed_); }

void BatchTally::Failed(const absl::Status& status) {
  const Error error = DescribeError(status);
  first_failure_.Update(status);
  if (error.outcome_unknown) unknown_outcome_.Update(status);
  retry_after_ = std::max(retry_after_, error.retry_after);
}

absl::Status BatchTally::status() const {
  return unknown_outcome_.ok() && consumed_.empty() ? first_failure_ : unknown_outcome_;
}

}  // namespace roundel::router
