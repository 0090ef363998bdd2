// The second half of parsing: from syntax to a tree, with placeholders substituted and functions
// and operands checked. As on AWS, the fault that is reported is the first from left to right, and
// an operand's comes before its operator's.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "item/expression.h"
#include "item/placeholders.h"
#include "item/syntax.h"

namespace roundel::item {

// Each takes the root that ParseSyntax gave for its grammar.
absl::StatusOr<Condition> ResolveCondition(const Syntax& root, Placeholders& placeholders);
absl::StatusOr<Update> ResolveUpdate(const Syntax& root, Placeholders& placeholders);
absl::StatusOr<Projection> ResolveProjection(const Syntax& root, Placeholders& placeholders);

// How an expression writes the operator.
std::string_view SpellingOf(Operator op);

}  // namespace roundel::item
