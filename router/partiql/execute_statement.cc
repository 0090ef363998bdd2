#include <utility>

#include "router/ops/validate.h"
#include "router/partiql/permit.h"
#include "router/partiql/requests.h"
#include "router/partiql/select.h"
#include "router/partiql/single_item.h"

namespace roundel::router {
namespace {

absl::StatusOr<partiql::Statement> PrepareStatement(const ExecuteStatementRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1);
  RETURN_IF_ERROR(constraints.status());
  RETURN_IF_ERROR(ValidateRequestId(request.request_id));
  ASSIGN_OR_RETURN(partiql::Statement statement, partiql::PrepareAlone(request.statement));
  if (statement.command == partiql::Command::kSelect) return statement;
  if (request.next_token) return Invalid("NextToken can only be used with a SELECT statement");
  if (request.limit && request.limit_needs_select) {
    return Invalid("Limit can only be used with a SELECT statement");
  }
  return statement;
}

}  // namespace

Answer<ExecuteStatementResponse> Run(Context context, ExecuteStatementRequest request) {
  CO_ASSIGN_OR_RETURN(const partiql::Statement statement, PrepareStatement(request));
  CO_RETURN_IF_ERROR(co_await partiql::Permit(context, statement, request.statement));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<ExecuteStatementResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, statement.table_name));
    if (statement.command == partiql::Command::kSelect) {
      co_return co_await partiql::RunSelect(context, table, statement, request);
    }
    CO_ASSIGN_OR_RETURN(WriteResponse written,
                        co_await partiql::RunWrite(context, table, statement, request.statement,
                                                   request.request_id));
    ExecuteStatementResponse response{.consumed = std::move(written.consumed), .wrote = true};
    if (written.attributes) response.items.push_back(*std::move(written.attributes));
    co_return response;
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
