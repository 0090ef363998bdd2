#include "router/ops/catalog_change.h"

#include <chrono>
#include <utility>

#include "base/status.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// The proxy watches the catalog, so looking costs no message.
constexpr Duration kLookInterval = 5ms;

}  // namespace

Answer<wire::Reply> ChangeCatalog(Context context, wire::CatalogChange change,
                                  std::string request_id) {
  CO_RETURN_IF_ERROR(ValidateRequestId(request_id));
  wire::Request request;
  request.set_request_id(std::move(request_id));
  request.set_first_attempt(context.first_attempt);
  *request.mutable_catalog_change() = std::move(change);
  co_return co_await context.proxy.CallCatalog(std::move(request), context.deadline);
}

Task<> AwaitChange(Context context, const wire::Table& changed,
                   bool (*pending)(const wire::Table&)) {
  while (context.loop.Now() + kLookInterval < context.deadline) {
    const cluster::Catalog& catalog = *context.proxy.catalog();
    const cluster::Table* table = catalog.FindTable(TableId{changed.id()});
    if (catalog.version() >= changed.version() && (table == nullptr || !pending(table->entry)))
      break;
    co_await Sleep(context.loop, kLookInterval);
  }
}

TableDescription DescriptionOf(const Context& context, wire::Table entry) {
  const WallTime midnight = std::chrono::floor<std::chrono::days>(context.loop.WallClock());
  if (FromUnixMillis(entry.last_decrease_unix_millis()) < midnight) entry.clear_decreases();
  return {std::move(entry), {context.proxy.catalog()->cluster().id()}};
}

}  // namespace roundel::router
