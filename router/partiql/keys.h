// What a statement says about keys.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "item/expression.h"
#include "item/key.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

// The one item that a statement is about.
struct Target {
  item::Item key;
  // The rest of the WHERE clause, all of which must hold.
  std::vector<item::Condition> conditions;
};

// Nothing unless the statement is an INSERT, or has an equality for every key attribute.
absl::StatusOr<std::optional<Target>> TargetOf(const Statement& statement,
                                               const item::KeySchema& schema);

// The test of `attribute` against values that `condition` is, if it is one. IN may have many.
std::optional<item::KeyTerm> AsKeyTerm(const item::Condition& condition,
                                       const item::KeyAttribute& attribute);
absl::Status CheckKeyType(const item::KeyAttribute& attribute, const item::Value& value);

}  // namespace roundel::router::partiql
