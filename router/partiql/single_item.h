// Statements about one item, which are all that a batch or a transaction may hold.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "router/ops/call_partition.h"
#include "router/partiql/requests.h"
#include "router/partiql/statement.h"

namespace roundel::router::partiql {

// Compiles the request, and checks the table's name.
absl::StatusOr<Statement> Prepare(const StatementRequest& request);
// The same outside a transaction, where EXISTS has no place.
absl::StatusOr<Statement> PrepareAlone(const StatementRequest& request);

// The key of a SELECT whose WHERE clause gives that and nothing else, as `operation` demands.
absl::StatusOr<item::Item> KeyToGet(const Statement& select, const Table& table,
                                    std::string_view operation);

ReturnValues ReturnValuesOf(const std::optional<Returning>& returning);
// Takes any statement but a SELECT.
absl::StatusOr<TransactWrite> WriteOf(const Statement& statement, const Table& table,
                                      const StatementRequest& request);
// Runs an INSERT, an UPDATE or a DELETE by itself.
Answer<WriteResponse> RunWrite(Context context, const Table& table, const Statement& statement,
                               const StatementRequest& request, std::string request_id);

}  // namespace roundel::router::partiql
