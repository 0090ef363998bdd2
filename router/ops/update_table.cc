#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/table_entry.h"
#include "router/ops/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateUpdateTable(const UpdateTableRequest& request) {
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  if (ChangesNothing(request)) {
    return Invalid(
        "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
        "GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required");
  }
  RETURN_IF_ERROR(ValidateRateChange(request.rates));
  RETURN_IF_ERROR(ValidateIndexUpdates(request));
  RETURN_IF_ERROR(ValidateTags(request.add_tags));
  return ValidateTagKeys(request.remove_tags);
}

bool HasChangingStream(const cluster::Table& table) {
  const wire::Stream* stream = LatestStreamOf(table);
  return stream != nullptr && cluster::IsChanging(*stream);
}

}  // namespace

Answer<TableDescription> Run(Context context, UpdateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateUpdateTable(request));
  wire::CatalogChange change;
  *change.mutable_alter_table() = ToWire(request);
  CO_ASSIGN_OR_RETURN(
      ChangedTable updated,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  if (request.enable_stream || request.disable_stream) {
    co_await AwaitChange(context, updated, HasChangingStream);
    const cluster::Catalog& catalog = *context.proxy.catalog();
    const cluster::Table* table = catalog.FindTable(updated.description.id);
    if (table != nullptr && catalog.version() >= updated.version) {
      co_return DescriptionOf(*table, updated.description.cluster, context.loop.WallClock());
    }
  }
  co_return std::move(updated.description);
}

}  // namespace roundel::router
