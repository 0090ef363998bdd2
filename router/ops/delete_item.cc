#include <utility>

#include "router/ops/validate.h"
#include "router/ops/write.h"

namespace roundel::router {

Answer<WriteResponse> Run(Context context, DeleteItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const auto condition, PrepareWholeItemWrite(request.options));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<WriteResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_ASSIGN_OR_RETURN(wire::Write write, MakeDelete(table, request.key));
    co_return co_await SendWrite(context, table, std::move(write), condition, request.options);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
