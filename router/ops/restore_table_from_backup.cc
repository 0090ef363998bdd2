#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/messages.h"
#include "router/ops/backup_entry.h"
#include "router/ops/table_entry.h"
#include "router/ops/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ChooseIndexes(const RestoreTableFromBackupRequest& request,
                           std::vector<IndexDefinition>& indexes) {
  if (!request.keep_indexes) return absl::OkStatus();
  for (const std::string& name : *request.keep_indexes) {
    if (std::ranges::count(indexes, name, &IndexDefinition::name) == 0) {
      return Invalid("The backup has no index named {}", item::Excerpt(name));
    }
  }
  std::erase_if(indexes, [&](const IndexDefinition& index) {
    return std::ranges::count(*request.keep_indexes, index.name) == 0;
  });
  return absl::OkStatus();
}

absl::Status ChooseRates(const RestoreTableFromBackupRequest& request, TableDefinition& table) {
  const bool provisioned = table.throughput.provisioned;
  for (IndexDefinition& index : table.indexes) {
    index.warm_throughput = {};
    if (index.global && index.throughput.provisioned != provisioned) {
      index.throughput = {.provisioned = provisioned};
    }
  }
  for (const auto& [name, throughput] : request.index_throughputs) {
    const auto index = std::ranges::find(table.indexes, name, &IndexDefinition::name);
    if (index == table.indexes.end() || !index->global) {
      return Invalid("No global index named {} is being restored", item::Excerpt(name));
    }
    index->throughput = throughput;
  }
  return absl::OkStatus();
}

// As on AWS, it has no tags, stream, expiry or deletion protection.
absl::StatusOr<TableDefinition> RestoredDefinition(const TableDescription& source,
                                                   const RestoreTableFromBackupRequest& request) {
  TableDefinition table{.name = request.target_table_name,
                        .key_schema = source.definition.key_schema,
                        .throughput = request.throughput.value_or(source.definition.throughput),
                        .infrequent_access = source.definition.infrequent_access};
  for (const IndexDescription& index : source.indexes) table.indexes.push_back(index.definition);
  RETURN_IF_ERROR(ChooseIndexes(request, table.indexes));
  RETURN_IF_ERROR(ChooseRates(request, table));
  RETURN_IF_ERROR(ValidateDefinition(table));
  return table;
}

}  // namespace

absl::Status Authorize(const Caller& caller, const RestoreTableFromBackupRequest& request) {
  RETURN_IF_ERROR(caller.Require(Role::kReadOnly, TableOfBackup(request.backup_id)));
  return caller.Require(Role::kAdmin, request.target_table_name);
}

Answer<TableDescription> Run(Context context, RestoreTableFromBackupRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.target_table_name));
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  const TableDescription source = DescriptionOfBackup(context, backup->entry).table;
  CO_ASSIGN_OR_RETURN(const TableDefinition table, RestoredDefinition(source, request));

  wire::CatalogChange change;
  *change.mutable_restore_table() = ToWire(table);
  change.mutable_restore_table()->mutable_restore()->set_backup_name(request.backup_id);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id,
                                             BackupFault::kNoBackup, BackupFault::kBackupInUse));
  co_await AwaitFilling(context, reply.table(), context.loop.Now());
  co_return DescriptionOf(cluster::Table(reply.table()), source.cluster, context.loop.WallClock());
}

}  // namespace roundel::router
