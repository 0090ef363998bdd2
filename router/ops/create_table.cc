#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/table_entry.h"
#include "router/ops/table_rules.h"

namespace roundel::router {

Answer<TableDescription> Run(Context context, CreateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateDefinition(request.table));
  wire::CatalogChange change;
  *change.mutable_create_table() = ToWire(request.table);
  CO_ASSIGN_OR_RETURN(
      ChangedTable created,
      co_await ChangeTable(context, request.table.name, std::move(change), request.request_id));
  co_return std::move(created.description);
}

}  // namespace roundel::router
