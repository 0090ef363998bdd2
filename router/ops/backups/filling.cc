#include "router/ops/backups/filling.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/messages.h"
#include "router/ops/catalog_change.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router {
namespace {

absl::Status TargetTaken(const wire::Table& table) {
  if (table.deleting() || table.restore().in_progress()) {
    return BackupError(BackupFault::kTableInUse,
                       fmt::format("Table is being {}: {}",
                                   table.deleting() ? "deleted" : "restored", table.name()));
  }
  return BackupError(BackupFault::kTableExists, MessageOf(TableExists(table.name())));
}

absl::Status ChooseIndexes(const RestoreTarget& target, const wire::Table& source,
                           wire::Table& table) {
  const auto& kept = target.keep_indexes;
  for (const std::string& name : kept.value_or(std::vector<std::string>())) {
    if (std::ranges::count(source.indexes(), name, &wire::Index::name) == 0) {
      return Invalid("The source has no index named {}", item::Excerpt(name));
    }
  }
  const bool provisioned = table.throughput().provisioned();
  for (const wire::Index& each : source.indexes()) {
    if (each.state() == wire::Index::DELETING) continue;
    if (kept && std::ranges::count(*kept, each.name()) == 0) continue;
    wire::Index& index = *table.add_indexes() = each;
    index.clear_warm_throughput();
    if (index.global() && index.throughput().provisioned() != provisioned) {
      index.clear_throughput();
      index.mutable_throughput()->set_provisioned(provisioned);
    }
  }
  for (const auto& [name, throughput] : target.index_throughputs) {
    const auto index = std::ranges::find(*table.mutable_indexes(), name, &wire::Index::name);
    if (index == table.mutable_indexes()->end() || !index->global()) {
      return Invalid("No global index named {} is being restored", item::Excerpt(name));
    }
    *index->mutable_throughput() = throughput;
  }
  return absl::OkStatus();
}

// The catalog gives it new ids. As on AWS, it has no tags, policy, stream, expiry, auto scaling,
// Insights or deletion protection.
absl::StatusOr<wire::Table> RestoredDefinition(const wire::Table& source, RestoreTarget target) {
  if (target.adapt) RETURN_IF_ERROR(target.adapt(source, target));
  wire::Table table = source;
  table.clear_tags();
  table.clear_policy();
  table.clear_streams();
  table.clear_ttl_attribute();
  table.clear_ttl_since();
  table.clear_scaling_targets();
  table.clear_insights();
  table.clear_deletion_protection();
  // Nor has it a past.
  table.clear_recovery();
  table.clear_dropped_histories();
  table.clear_rewind();
  table.clear_captures();
  table.clear_deleting();
  // The restore itself raises the source's, and a retry must still be the same request.
  table.clear_version();
  table.clear_warm_throughput();
  table.clear_on_demand_since_unix_millis();
  table.clear_last_increase_unix_millis();
  table.clear_last_decrease_unix_millis();
  table.clear_decreases();

  table.set_name(target.table_name);
  if (target.throughput) *table.mutable_throughput() = *target.throughput;
  if (target.encryption) *table.mutable_encryption() = *target.encryption;
  table.clear_indexes();
  RETURN_IF_ERROR(ChooseIndexes(target, source, table));
  RETURN_IF_ERROR(ValidateDefinition(table));
  return table;
}

}  // namespace

Answer<wire::Reply> ChangeBackups(Context context, wire::CatalogChange change,
                                  std::string request_id, BackupFault absent, BackupFault in_use) {
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), std::move(request_id)));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return BackupError(absent, reply.message());
  if (reply.outcome() == wire::IN_USE) co_return BackupError(in_use, reply.message());
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TargetTaken(reply.table());
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return std::move(reply);
}

Task<> AwaitFilling(Context context, const wire::Table& entry, Instant began) {
  return AwaitChange(Briefly(std::move(context), began), entry, cluster::IsBeingFilled);
}

Answer<TableDescription> Restore(Context context, const wire::Table& source, wire::Restore origin,
                                 RestoreTarget target, std::string request_id) {
  wire::CatalogChange change;
  CO_ASSIGN_OR_RETURN(*change.mutable_restore_table(),
                      RestoredDefinition(source, std::move(target)));
  const bool of_backup = origin.source_name().empty();
  *change.mutable_restore_table()->mutable_restore() = std::move(origin);
  const BackupFault absent = of_backup ? BackupFault::kNoBackup : BackupFault::kNoTable;
  const BackupFault in_use = of_backup ? BackupFault::kBackupInUse : BackupFault::kTableInUse;
  CO_ASSIGN_OR_RETURN(
      const wire::Reply reply,
      co_await ChangeBackups(context, std::move(change), std::move(request_id), absent, in_use));
  co_await AwaitFilling(context, reply.table(), context.loop.Now());
  co_return DescriptionOf(context, reply.table());
}

}  // namespace roundel::router
