// Where expressions meet a table's key schema.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>
#include <vector>

#include "item/expression.h"
#include "item/index.h"
#include "item/key.h"

namespace roundel::item {

// Null if the condition does not test that attribute.
const KeyTerm* FindTerm(const KeyCondition& condition, std::string_view attribute);

// Exactly the keys that satisfy `condition`, which all have one token. The range may be empty
// (lower == upper) but is never reversed or unbounded. Fails if the condition does not fit
// `schema`.
absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const KeySchema& schema);
// The same for entries. Of several sort attributes the condition may test the first few, and all
// but the last of those for equality.
absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const IndexSchema& schema);

// An update may not touch a key attribute, and a Query's filter may not mention one (a Scan's may).
absl::Status CheckUpdateSparesKey(const Update& update, const KeySchema& schema);
absl::Status CheckFilterSparesKey(const Condition& filter, const KeySchema& schema);
absl::Status CheckFilterSparesKey(const Condition& filter, const IndexSchema& schema);

// The top-level attributes that `condition` reads, in the order of their mention.
std::vector<std::string_view> AttributesIn(const Condition& condition);

}  // namespace roundel::item
