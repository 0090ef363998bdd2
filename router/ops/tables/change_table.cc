// CreateTable, UpdateTable, DeleteTable and UpdateTimeToLive.
#include <string>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/tables/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// Yields the table as the change has left it.
Answer<TableDescription> ChangeTable(Context context, std::string name, wire::CatalogChange change,
                                     std::string request_id) {
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), std::move(request_id)));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return TableNotFound(name);
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TableExists(name);
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return DescriptionOf(context, reply.table());
}

bool HasChangingStream(const wire::Table& table) {
  const wire::Stream* stream = LatestStreamOf(table);
  return stream != nullptr && cluster::IsChanging(*stream);
}

bool IsBeingDeleted(const wire::Table& table) { return table.deleting(); }

}  // namespace

Answer<TableDescription> Run(Context context, CreateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateDefinition(request.table));
  CO_RETURN_IF_ERROR(
      co_await CheckRecoveryPeriod(context, request.table.recovery().period_seconds()));
  if (request.table.has_policy()) {
    const std::string& document = request.table.policy().document();
    CO_RETURN_IF_ERROR(policy::Policy::Parse(document, policy::Holder::kResource).status());
    CO_RETURN_IF_ERROR(co_await CheckLevel(context, "A resource's policy"));
  }
  wire::CatalogChange change;
  *change.mutable_create_table() = request.table;
  CO_ASSIGN_OR_RETURN(
      TableDescription created,
      co_await ChangeTable(context, request.table.name(), std::move(change), request.request_id));
  if (!cluster::IsOpeningWindow(created.entry)) co_return std::move(created);
  co_await AwaitChange(Briefly(context, context.loop.Now()), created.entry,
                       cluster::IsOpeningWindow);
  co_return DescriptionOf(context, LatestOf(context, std::move(created.entry)));
}

Answer<TableDescription> Run(Context context, UpdateTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateChange(request.change));
  CO_RETURN_IF_ERROR(
      co_await CheckRecoveryPeriod(context, request.change.recovery_period_seconds()));
  wire::CatalogChange change;
  *change.mutable_alter_table() = request.change;
  CO_ASSIGN_OR_RETURN(
      TableDescription updated,
      co_await ChangeTable(context, request.change.table(), std::move(change), request.request_id));
  if (request.change.finish_loading()) {
    co_await AwaitChange(Briefly(context, context.loop.Now()), updated.entry,
                         cluster::IsOpeningWindow);
  }
  if (request.change.has_enable_stream() || request.change.disable_stream()) {
    co_await AwaitChange(context, updated.entry, HasChangingStream);
    co_return DescriptionOf(context, LatestOf(context, std::move(updated.entry)));
  }
  co_return std::move(updated);
}

Answer<TableDescription> Run(Context context, DeleteTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  wire::CatalogChange change;
  change.set_delete_table(request.table_name());
  CO_ASSIGN_OR_RETURN(
      TableDescription deleting,
      co_await ChangeTable(context, request.table_name(), std::move(change), request.request_id()));
  co_await AwaitChange(context, deleting.entry, IsBeingDeleted);
  co_return std::move(deleting);
}

Answer<v1::UpdateTimeToLiveResponse> Run(Context context, v1::UpdateTimeToLiveRequest request) {
  const v1::TimeToLive& wanted = request.time_to_live();
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  Constraints constraints;
  constraints.CheckLength("timeToLiveSpecification.attributeName", wanted.attribute_name(), 1,
                          kMaxTimeToLiveAttributeLength);
  CO_RETURN_IF_ERROR(constraints.status());

  wire::CatalogChange change;
  TableChange& alter = *change.mutable_alter_table();
  alter.set_table(request.table_name());
  alter.mutable_time_to_live()->set_enabled(wanted.enabled());
  alter.mutable_time_to_live()->set_attribute(wanted.attribute_name());
  const auto changed =
      co_await ChangeTable(context, request.table_name(), std::move(change), request.request_id());
  CO_RETURN_IF_ERROR(changed.status());
  v1::UpdateTimeToLiveResponse response;
  *response.mutable_time_to_live() = wanted;
  co_return response;
}

}  // namespace roundel::router
