#pragma once

#include <absl/status/status.h>

#include "router/ops/context.h"
#include "router/partiql/requests.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

// Holds a statement to the policies. It comes before any other use of the table, since a later
// refusal could tell of the table's keys.
Task<absl::Status> Permit(Context context, const Statement& statement,
                          const StatementRequest& request, bool in_transaction = false);

}  // namespace roundel::router::partiql
