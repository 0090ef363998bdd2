#include "base/status.h"
#include "router/ops/operations.h"
#include "router/ops/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateListTables(const ListTablesRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxTablesListed);
  if (request.exclusive_start_table_name) {
    constraints.CheckTableName("exclusiveStartTableName", *request.exclusive_start_table_name);
  }
  return constraints.status();
}

}  // namespace

Answer<ListTablesResponse> Run(Context context, ListTablesRequest request) {
  CO_RETURN_IF_ERROR(ValidateListTables(request));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.client.ConfirmedCatalog(context.deadline));

  ListTablesResponse response;
  const cluster::Catalog::Tables& tables = catalog->tables();
  auto next = tables.upper_bound(request.exclusive_start_table_name.value_or(""));
  for (int64_t room = request.limit.value_or(kMaxTablesListed); room > 0 && next != tables.end();
       --room, ++next) {
    response.table_names.push_back(next->first);
  }
  if (next != tables.end()) response.last_evaluated_table_name = response.table_names.back();
  co_return response;
}

}  // namespace roundel::router
