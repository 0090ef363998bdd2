// The rules for values that their types do not already keep. Text is taken to be UTF-8, which
// both protobuf and simdjson verify.
#pragma once

#include <absl/status/status.h>

#include "item/value.h"

namespace roundel::item {

// Checks nesting, and the names in maps.
absl::Status ValidateValue(const Value& value);
// Checks an item that is to be put: its names, its values and its size.
absl::Status ValidateItem(const Item& item);

// What a decoder of requests returns in place of descending below level kMaxNesting.
absl::Status NestingError();
absl::Status ItemTooLarge();
absl::Status UpdateTooLarge();

}  // namespace roundel::item
