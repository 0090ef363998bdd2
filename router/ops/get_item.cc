#include <utility>

#include "router/ops/key_use.h"
#include "router/ops/read.h"
#include "router/ops/validate.h"

namespace roundel::router {

Answer<GetItemResponse> Run(Context context, GetItemRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  CO_ASSIGN_OR_RETURN(const ReadOptions options,
                      PrepareRead(request.consistent_read, request.projection_expression,
                                  std::move(request.names), std::move(request.trees)));

  const auto attempt = [&](const cluster::Catalog& catalog) -> Answer<GetItemResponse> {
    CO_ASSIGN_OR_RETURN(const Table& table, FindTable(catalog, request.table_name));
    CO_RETURN_IF_ERROR(item::ValidateKey(table.schema, request.key));
    if (options.projection) CO_RETURN_IF_ERROR(CheckKeyPaths(table, *options.projection));
    std::string key = item::EncodeKey(table.schema, request.key);
    co_return co_await ReadItem(context, table, std::move(key), options);
  };
  co_return co_await WithCatalog(context, attempt);
}

}  // namespace roundel::router
