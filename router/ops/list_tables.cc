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
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  ListTablesResponse response;
  const cluster::Catalog::Tables& tables = catalog->tables();
  for (auto next = tables.upper_bound(request.exclusive_start_table_name.value_or(""));
       next != tables.end(); ++next) {
    if (next->second->hidden() || !context.caller.May(Role::kReadOnly, next->first)) continue;
    if (std::ssize(response.table_names) == request.limit.value_or(kMaxTablesListed)) {
      response.last_evaluated_table_name = response.table_names.back();
      break;
    }
    response.table_names.push_back(next->first);
  }
  co_return response;
}

}  // namespace roundel::router
