// The part of TransactWriteItems that a door may need, to find which of two faults comes first.
#pragma once

#include <absl/status/statusor.h>

#include "router/ops/items/requests.h"

namespace roundel::router {

// Checks an action as far as it can be without its table, and parses its expressions. Takes the
// substitutions.
absl::StatusOr<Expressions> PrepareAction(TransactWrite& write);

}  // namespace roundel::router
