// From terms to the values and trees of item/. There is a parameter for every question mark.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>

#include "item/expression.h"
#include "router/partiql/syntax.h"

namespace roundel::router::partiql {

// These two take a literal or a parameter.
absl::StatusOr<item::Value> BindValue(const Term& term, const item::List& parameters);
absl::StatusOr<item::Item> BindItem(const Term& term, const item::List& parameters);

// An AND has no AND among its children, and a comparison of a path with a value has the path first.
absl::StatusOr<item::Condition> BindCondition(const Term& term, const item::List& parameters);
absl::StatusOr<item::Action> BindAction(const Assignment& assignment, const item::List& parameters);

// For a kCall.
absl::Status CheckArity(const Term& call, size_t operands);
absl::Status UnknownFunction(const Term& call);

}  // namespace roundel::router::partiql
