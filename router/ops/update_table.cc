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

}  // namespace

Answer<TableDescription> Run(Context context, UpdateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateUpdateTable(request));
  wire::CatalogChange change;
  *change.mutable_alter_table() = ToWire(request);
  CO_ASSIGN_OR_RETURN(
      ChangedTable updated,
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id));
  co_return std::move(updated.description);
}

}  // namespace roundel::router
