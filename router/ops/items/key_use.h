// What a request may do with the key attributes of its table and of the table's indexes.
#pragma once

#include <absl/status/status.h>

#include "item/expression.h"
#include "item/value.h"
#include "router/ops/call_partition.h"

namespace roundel::router {

// No path may lead into a key attribute, which is never a list or a map.
absl::Status CheckKeyPaths(const Table& table, const item::Projection& projection);
absl::Status CheckKeyPaths(const Table& table, const item::Condition& filter);

// Checks the index keys that an item has, and those that an update is sure to give one.
absl::Status CheckIndexKeys(const Table& table, const item::Item& item);
absl::Status CheckIndexKeys(const Table& table, const item::Update& update);

// Whether the refusal is of an empty string or binary as the value of any key.
bool IsEmptyKey(const absl::Status& refusal);

}  // namespace roundel::router
