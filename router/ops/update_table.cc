#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/validate.h"

namespace roundel::router {

Answer<TableDescription> Run(Context context, UpdateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  if (!request.throughput) co_return Invalid("UpdateTable needs something to change: Throughput");

  wire::CatalogChange change;
  wire::CatalogChange::SetThroughput& set = *change.mutable_set_throughput();
  set.set_table(request.table_name);
  CO_ASSIGN_OR_RETURN(*set.mutable_throughput(), ValidThroughput(*request.throughput));

  CO_ASSIGN_OR_RETURN(
      const wire::Table updated,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  co_return DescriptionOf(updated);
}

}  // namespace roundel::router
