// What can be said against the operands of an operator or function without seeing an item.
#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "item/expression.h"

namespace roundel::item {

// `name` is how the expression spelled the operator or function. The operands are right in number.
absl::Status CheckOperands(std::string_view name, const Condition& condition);
absl::Status CheckOperands(std::string_view name, const Call& call);
absl::Status CheckOperands(std::string_view name, const Action& action);

}  // namespace roundel::item
