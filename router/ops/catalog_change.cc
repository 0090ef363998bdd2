#include "router/ops/catalog_change.h"

#include <algorithm>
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

Context Patiently(Context context) {
  context.deadline -= (context.deadline - context.loop.Now()) / 2;
  return context;
}

Context Briefly(Context context, Instant began) {
  context.deadline = began + std::min<Duration>(1s, (context.deadline - began) / 2);
  return context;
}

wire::Table LatestOf(const Context& context, wire::Table changed) {
  const cluster::Catalog& catalog = *context.proxy.catalog();
  const cluster::Table* table = catalog.FindTable(changed.name());
  if (table == nullptr || table->entry.id() != changed.id() ||
      catalog.version() < changed.version()) {
    return changed;
  }
  return table->entry;
}

Task<absl::Status> CheckLevel(Context context, std::string_view feature) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  co_return cluster::NeedsLevel(catalog->level(), feature);
}

Task<absl::Status> CheckRecoveryPeriod(Context context, uint32_t seconds) {
  if (seconds == 0) co_return absl::OkStatus();
  if (std::chrono::seconds(seconds) > cluster::kLongestRecoveryPeriod) {
    co_return Invalid("The period of point-in-time recovery may be 35 days at most");
  }
  co_return co_await CheckLevel(context, "Point-in-time recovery");
}

TableDescription DescriptionOf(const Context& context, wire::Table entry) {
  const WallTime midnight = std::chrono::floor<std::chrono::days>(context.loop.WallClock());
  if (FromUnixMillis(entry.last_decrease_unix_millis()) < midnight) entry.clear_decreases();
  return {std::move(entry),
          {context.proxy.catalog()->cluster().id()},
          UnixMicros(context.loop.WallClock())};
}

}  // namespace roundel::router
