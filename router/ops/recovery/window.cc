// Also DescribeContinuousBackups and UpdateContinuousBackups.
#include "router/ops/recovery/window.h"

#include <utility>

#include "base/status.h"
#include "item/key.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status NoSuchTable(std::string_view name) {
  return BackupError(BackupFault::kNoTable, fmt::format("Table not found: {}", name));
}

template <typename Response>
Answer<Response> DescribeRecovery(Context context, wire::Table entry) {
  Response response;
  response.set_recovery_period_seconds(entry.recovery().period_seconds());
  if (cluster::HasRecovery(entry) && !cluster::IsOpeningWindow(entry)) {
    const TableId id{entry.id()};
    CO_ASSIGN_OR_RETURN(const cluster::Stamp now, co_await AskTime(context, id));
    *response.mutable_window() = RecoveryWindowOf(entry, now).value_or(v1::RecoveryWindow());
  }
  co_return response;
}

}  // namespace

std::optional<v1::RecoveryWindow> RecoveryWindowOf(const wire::Table& entry, cluster::Stamp now) {
  if (!cluster::HasRecovery(entry) || cluster::IsOpeningWindow(entry)) return std::nullopt;
  const cluster::Window window = cluster::WindowOf(entry, now);
  v1::RecoveryWindow out;
  out.set_earliest_unix_micros(window.earliest);
  out.set_latest_unix_micros(window.latest);
  out.set_history_id(entry.recovery().id());
  if (const auto at = entry.recovery().rewound_at(); at != 0) {
    out.set_before_rewind_unix_micros(at - 1);
  }
  return out;
}

Answer<cluster::TablePtr> FindLiveTable(Context context, std::string name) {
  CO_RETURN_IF_ERROR(ValidateTableName(name));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  const auto found = catalog->tables().find(name);
  if (found == catalog->tables().end() || found->second->entry.deleting()) {
    co_return NoSuchTable(name);
  }
  co_return found->second;
}

Answer<cluster::TablePtr> FindTableWithHistory(Context context, std::string name) {
  CO_ASSIGN_OR_RETURN(cluster::TablePtr table, co_await FindLiveTable(context, name));
  if (!table->has_recovery() || cluster::IsOpeningWindow(table->entry)) {
    co_return BackupError(BackupFault::kNoRecovery, cluster::NoRecoveryMessage(table->entry));
  }
  co_return std::move(table);
}

Answer<cluster::Stamp> AskTime(Context context, TableId table) {
  wire::Request ask;
  ask.mutable_describe_usage()->set_table(table.value);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(ask), context.deadline));
  if (reply.stamp() == 0) co_return absl::UnavailableError("The catalog cannot tell the time now");
  co_return reply.stamp();
}

absl::StatusOr<std::string> KeyPrefixOf(const cluster::Table& table,
                                        const std::optional<item::Value>& partition_key) {
  if (!partition_key) return "";
  const item::KeyAttribute& attribute = table.schema.partition;
  if (partition_key->type() != attribute.type) {
    return Invalid("The partition key of {} is {}, of type {}, but the one given has the type {}",
                   table.entry.name(), attribute.name, NameOf(attribute.type),
                   NameOf(partition_key->type()));
  }
  RETURN_IF_ERROR(item::ValidateKeySize(table.schema, attribute, *partition_key));
  return item::EncodePartitionKey(*partition_key);
}

Answer<v1::DescribeContinuousBackupsResponse> Run(Context context,
                                                  v1::DescribeContinuousBackupsRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr table,
                      co_await FindLiveTable(context, request.table_name()));
  co_return co_await DescribeRecovery<v1::DescribeContinuousBackupsResponse>(context, table->entry);
}

Answer<v1::UpdateContinuousBackupsResponse> Run(Context context,
                                                v1::UpdateContinuousBackupsRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  CO_RETURN_IF_ERROR(co_await CheckRecoveryPeriod(context, request.recovery_period_seconds()));
  wire::CatalogChange change;
  change.mutable_alter_table()->set_table(request.table_name());
  change.mutable_alter_table()->set_recovery_period_seconds(request.recovery_period_seconds());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), request.request_id()));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return NoSuchTable(request.table_name());
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));

  co_await AwaitChange(Patiently(context), reply.table(), cluster::IsOpeningWindow);
  auto response = co_await DescribeRecovery<v1::UpdateContinuousBackupsResponse>(
      context, LatestOf(context, reply.table()));
  if (response.ok()) co_return std::move(response);
  // The change has been made, so this is no refusal.
  response.emplace().set_recovery_period_seconds(request.recovery_period_seconds());
  co_return std::move(response);
}

}  // namespace roundel::router
