#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// The client watches the catalog, so looking costs no message.
constexpr Duration kLookInterval = 5ms;

bool IsGone(const ChangedTable& deleting, const cluster::CatalogPtr& catalog) {
  return catalog != nullptr && catalog->version() >= deleting.version &&
         catalog->FindTable(deleting.description.id) == nullptr;
}

}  // namespace

Answer<TableDescription> Run(Context context, DeleteTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name));
  wire::CatalogChange change;
  change.set_delete_table(request.table_name);
  CO_ASSIGN_OR_RETURN(
      ChangedTable deleting,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));

  // The deletion stands whether or not it finishes in time.
  while (!IsGone(deleting, context.client.catalog()) &&
         context.loop.Now() + kLookInterval < context.deadline) {
    co_await Sleep(context.loop, kLookInterval);
  }
  co_return std::move(deleting.description);
}

}  // namespace roundel::router
