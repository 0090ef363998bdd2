// RestoreTableToPointInTime and RewindTables. The catalog records each, and the partitions do it.
#include <set>
#include <utility>

#include "base/status.h"
#include "router/ops/backups/filling.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/recovery/window.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

// Of the tables that have or had the name, the first that was not deleted before that time, or else
// the last. Null if there is none.
cluster::TablePtr TableNamedAt(const cluster::Catalog& catalog, const std::string& name,
                               cluster::Stamp time) {
  const std::string prefix = name + std::string(cluster::kBackupInfix);
  const cluster::Catalog::Tables& tables = catalog.tables();
  cluster::TablePtr last;
  // Deleted tables are named in the order of their making.
  for (auto next = tables.lower_bound(prefix);
       next != tables.end() && next->first.starts_with(prefix); ++next) {
    if (!next->second->has_recovery() || next->second->entry.deleting()) continue;
    last = next->second;
    if (time <= 1000 * last->entry.created_unix_millis()) return last;
  }
  const auto live = tables.find(name);
  return live != tables.end() ? live->second : last;
}

absl::Status ValidateRewind(const RewindTablesRequest& request) {
  Constraints constraints;
  constraints.CheckRange("the number of tables", std::ssize(request.table_names), 1,
                         kMaxTablesRewound);
  RETURN_IF_ERROR(constraints.status());
  std::set<std::string_view> seen;
  for (const std::string& name : request.table_names) {
    if (!seen.insert(name).second) return Invalid("The table {} is named twice", name);
  }
  return absl::OkStatus();
}

bool IsBeingRewound(const wire::Table& table) { return table.has_rewind(); }

}  // namespace

Answer<TableDescription> Run(Context context, RestoreTableToPointInTimeRequest request) {
  const std::string& name = request.source_table_name;
  CO_RETURN_IF_ERROR(PermissionFor<RestoreTableToPointInTimeRequest>(context)
                         .Needing(Role::kReadOnly)
                         .Reading()
                         .Table(name));
  CO_RETURN_IF_ERROR(ValidateTableName(name));
  CO_RETURN_IF_ERROR(ValidateTableName(request.target.table_name));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  const cluster::TablePtr source =
      TableNamedAt(*catalog, name, request.time.value_or(cluster::kEndOfTime));
  if (source == nullptr) co_return BackupError(BackupFault::kNoTable, "Table not found: " + name);
  const wire::Table& entry = source->entry;
  // A catalog of release 0.1.0 would not understand the change.
  if (!source->has_recovery()) {
    co_return BackupError(BackupFault::kNoRecovery, cluster::NoRecoveryMessage(entry));
  }

  wire::Restore origin;
  origin.set_source_name(name);
  origin.set_backup(entry.id());
  origin.set_backup_name(cluster::NameWhenDeleted(entry));
  if (request.time) origin.set_time_unix_micros(*request.time);
  const wire::Table& definition = entry.has_backup() ? entry.backup().source() : entry;
  co_return co_await Restore(context, definition, origin, request.target, request.request_id);
}

Answer<RewindTablesResponse> Run(Context context, RewindTablesRequest request) {
  CO_RETURN_IF_ERROR(ValidateRewind(request));
  wire::CatalogChange change;
  change.mutable_rewind_tables()->set_time_unix_micros(request.time);
  for (const std::string& name : request.table_names) {
    CO_ASSIGN_OR_RETURN(const cluster::TablePtr table,
                        co_await FindTableWithHistory(context, name));
    auto& target = *change.mutable_rewind_tables()->add_targets();
    target.set_table(name);
    target.set_id(table->id().value);
    CO_ASSIGN_OR_RETURN(*target.mutable_key_prefix(), KeyPrefixOf(*table, request.partition_key));
  }
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id,
                                             BackupFault::kNoTable, BackupFault::kTableInUse));
  const auto& begun = reply.catalog_update().tables();
  co_await AwaitChange(Patiently(context), begun[0], IsBeingRewound);
  RewindTablesResponse tables;
  for (const wire::Table& entry : begun) {
    tables.push_back(DescriptionOf(context, LatestOf(context, entry)));
  }
  co_return std::move(tables);
}

}  // namespace roundel::router
