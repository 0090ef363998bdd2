#pragma once

#include "router/ops/call_partition.h"
#include "router/partiql/requests.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

// Reads one page for `select`, which was compiled from `request`.
Answer<ExecuteStatementResponse> RunSelect(Context context, const Table& table,
                                           const Statement& select,
                                           const ExecuteStatementRequest& request);

}  // namespace roundel::router::partiql
