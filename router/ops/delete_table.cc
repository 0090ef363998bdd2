#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

bool IsBeingDeleted(const cluster::Table& table) { return table.entry.deleting(); }

}  // namespace

Answer<TableDescription> Run(Context context, DeleteTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  wire::CatalogChange change;
  change.set_delete_table(request.table_name);
  CO_ASSIGN_OR_RETURN(
      ChangedTable deleting,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  co_await AwaitChange(context, deleting, IsBeingDeleted);
  co_return std::move(deleting.description);
}

}  // namespace roundel::router
