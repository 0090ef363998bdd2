// What expressions mean for an item.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <tuple>

#include "item/expression.h"
#include "item/value.h"

namespace roundel::item {

// Tests conditions against one item. What takes long it does once, however often they ask for it.
class Matcher {
 public:
  // An absent item is an empty one.
  explicit Matcher(const Item& item) : item_(item) {}

  // A test of a missing or mismatched value is false, except for <>.
  bool Matches(const Condition& condition);
  // How many times it has gone through a long value for its size, or for another of the item's.
  size_t long_steps() const { return lengths_.size() + relations_.size(); }

 private:
  // Null if the operand has no value. One that has to be computed is kept in `room`.
  const Value* ValueOf(const Operand& operand, Value& room);
  bool Holds(const Operand& left, Operator op, const Operand& right);

  const Item& item_;
  std::map<const Value*, size_t> lengths_;
  std::map<std::tuple<const Value*, Operator, const Value*>, bool> relations_;
};

inline bool Matches(const Condition& condition, const Item& item) {
  return Matcher(item).Matches(condition);
}

// At most this many times, matching goes through the item.
size_t CountOperands(const Condition& condition);

// The item after the update; to update an absent item, pass its key. Operands and list indexes
// refer to the item as it was before. The result is within the limits of size and nesting.
absl::StatusOr<Item> Apply(const Update& update, const Item& item);

// The parts of `item` that the paths reach. The chosen elements of a list close up, in order.
Item Project(const Projection& projection, const Item& item);

// Projects the old item to UPDATED_OLD and the new one to UPDATED_NEW.
Projection UpdatedPaths(const Update& update);

}  // namespace roundel::item
