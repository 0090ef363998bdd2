// Where expressions meet a table's key schema.
#pragma once

#include <absl/status/statusor.h>

#include "item/expression.h"
#include "item/key.h"

namespace roundel::item {

// Exactly the keys that satisfy `condition`, which all have one token. The range may be empty
// (lower == upper) but is never reversed or unbounded. Fails if the condition does not fit
// `schema`.
absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const KeySchema& schema);

// An update may not touch a key attribute, and a Query's filter may not mention one (a Scan's may).
absl::Status CheckUpdateSparesKey(const Update& update, const KeySchema& schema);
absl::Status CheckFilterSparesKey(const Condition& filter, const KeySchema& schema);

}  // namespace roundel::item
