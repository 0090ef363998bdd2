#include "router/ops/tables/time_to_live.h"

#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/tables/inspect_table.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateUpdateTimeToLive(const UpdateTimeToLiveRequest& request) {
  RETURN_IF_ERROR(ValidateTableName(request.table_name));
  Constraints constraints;
  constraints.CheckLength("timeToLiveSpecification.attributeName",
                          request.time_to_live.attribute_name, 1, kMaxTimeToLiveAttributeLength);
  return constraints.status();
}

}  // namespace

Answer<TimeToLive> Run(Context context, UpdateTimeToLiveRequest request) {
  CO_RETURN_IF_ERROR(ValidateUpdateTimeToLive(request));
  wire::CatalogChange change;
  wire::CatalogChange::AlterTable& alter = *change.mutable_alter_table();
  alter.set_table(request.table_name);
  alter.mutable_time_to_live()->set_enabled(request.time_to_live.enabled);
  alter.mutable_time_to_live()->set_attribute(request.time_to_live.attribute_name);
  const auto changed =
      co_await ChangeTable(context, request.table_name, std::move(change), request.request_id);
  CO_RETURN_IF_ERROR(changed.status());
  co_return std::move(request.time_to_live);
}

Answer<TimeToLive> Run(Context context, DescribeTimeToLiveRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await CatalogWithTable(context, request.table_name));
  const cluster::Table& table = *catalog->FindTable(request.table_name);
  co_return TimeToLive{table.expires(), table.entry.ttl_attribute()};
}

}  // namespace roundel::router
