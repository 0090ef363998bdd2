#include "router/ops/catalog_change.h"

#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/tables/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// The client watches the catalog, so looking costs no message.
constexpr Duration kLookInterval = 5ms;

}  // namespace

Answer<ChangedTable> ChangeTable(Context context, std::string name, wire::CatalogChange change,
                                 std::string request_id) {
  CO_RETURN_IF_ERROR(ValidateRequestId(request_id));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.KnownCatalog(context.deadline));
  wire::Request request;
  request.set_request_id(std::move(request_id));
  request.set_first_attempt(context.first_attempt);
  *request.mutable_catalog_change() = std::move(change);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return TableNotFound(name);
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TableExists(name);
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));

  const cluster::Table table(reply.table());
  const ClusterId cluster{catalog->cluster().id()};
  ChangedTable changed{DescriptionOf(table, cluster, context.loop.WallClock()),
                       table.entry.version()};
  co_return std::move(changed);
}

Task<> AwaitChange(Context context, const ChangedTable& changed,
                   bool (*pending)(const cluster::Table&)) {
  while (context.loop.Now() + kLookInterval < context.deadline) {
    const cluster::Catalog& catalog = *context.proxy.catalog();
    const cluster::Table* table = catalog.FindTable(changed.description.id);
    if (catalog.version() >= changed.version && (table == nullptr || !pending(*table))) break;
    co_await Sleep(context.loop, kLookInterval);
  }
}

}  // namespace roundel::router
