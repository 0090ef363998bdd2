// What expressions mean for an item.
#pragma once

#include <absl/status/statusor.h>

#include "item/expression.h"
#include "item/value.h"

namespace roundel::item {

// An absent item is an empty one. A test of a missing or mismatched value is false, except for <>.
bool Matches(const Condition& condition, const Item& item);

// The item after the update; to update an absent item, pass its key. Operands and list indexes
// refer to the item as it was before. The result is within the limits of size and nesting.
absl::StatusOr<Item> Apply(const Update& update, const Item& item);

// The parts of `item` that the paths reach. The chosen elements of a list close up, in order.
Item Project(const Projection& projection, const Item& item);

// Projects the old item to UPDATED_OLD and the new one to UPDATED_NEW.
Projection UpdatedPaths(const Update& update);

}  // namespace roundel::item
