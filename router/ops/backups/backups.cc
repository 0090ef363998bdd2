#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "item/messages.h"
#include "router/ops/backups/backup_entry.h"
#include "router/ops/table.h"
#include "router/ops/tables/table_entry.h"
#include "router/ops/tables/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

absl::Status ValidateCreateBackup(const CreateBackupRequest& request) {
  if (request.table_names.empty()) return Invalid("A backup needs at least one table");
  std::set<std::string_view> seen;
  for (const std::string& name : request.table_names) {
    RETURN_IF_ERROR(ValidateTableName(name));
    if (!seen.insert(name).second) return Invalid("The table {} is named twice", name);
  }
  Constraints constraints;
  constraints.CheckTableName("backupName", request.backup_name);
  return constraints.status();
}

absl::Status ValidateListBackups(const ListBackupsRequest& request) {
  Constraints constraints;
  constraints.CheckRange("limit", request.limit, 1, kMaxBackupsListed);
  if (request.table_name) constraints.CheckTableName("tableName", *request.table_name);
  RETURN_IF_ERROR(constraints.status());
  if (request.exclusive_start_backup_id.empty()) return absl::OkStatus();
  return ValidateBackupId(request.exclusive_start_backup_id);
}

bool IsAskedFor(const wire::Table& entry, const ListBackupsRequest& request) {
  if (!entry.has_backup() || entry.deleting()) return false;
  const WallTime created{std::chrono::milliseconds(entry.created_unix_millis())};
  return (!request.table_name || request.table_name == entry.backup().source().name()) &&
         (entry.backup().expires_unix_millis() != 0 ? request.temporary : request.lasting) &&
         request.from <= created && created < request.before;
}

// A position is the least key that is still to be read.
std::string PositionAfter(const wire::Page& page, const wire::Partition& partition) {
  if (!page.last_key().empty()) return page.last_key() + '\0';
  std::string position;
  if (partition.last_token() != std::numeric_limits<uint64_t>::max()) {
    AppendFixed64(position, partition.last_token() + 1);
  }
  return position;
}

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

absl::Status Authorize(const Caller& caller, const CreateBackupRequest& request) {
  for (const std::string& name : request.table_names) {
    RETURN_IF_ERROR(caller.Require(Role::kAdmin, name));
  }
  return caller.RequireOverSomeTables(Role::kAdmin);
}

Answer<std::vector<BackupDescription>> Run(Context context, CreateBackupRequest request) {
  CO_RETURN_IF_ERROR(ValidateCreateBackup(request));
  wire::CatalogChange change;
  wire::CatalogChange::CreateBackups& create = *change.mutable_create_backups();
  for (std::string& name : request.table_names) create.add_tables(std::move(name));
  create.set_name(request.backup_name);
  create.set_temporary(request.temporary);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id,
                                             BackupFault::kNoTable, BackupFault::kTableInUse));

  const Instant began = context.loop.Now();
  std::vector<BackupDescription> backups;
  for (const wire::Table& entry : reply.catalog_update().tables()) {
    co_await AwaitFilling(context, entry, began);
    backups.push_back(DescriptionOfBackup(context, entry));
  }
  co_return std::move(backups);
}

absl::Status Authorize(const Caller& caller, const DescribeBackupRequest& request) {
  return caller.Require(Role::kReadOnly, TableOfBackup(request.backup_id));
}

Answer<BackupDescription> Run(Context context, DescribeBackupRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  co_return DescriptionOfBackup(context, backup->entry);
}

absl::Status Authorize(const Caller& caller, const ListBackupsRequest& request) {
  if (request.table_name) return caller.Require(Role::kReadOnly, *request.table_name);
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

Answer<ListBackupsResponse> Run(Context context, ListBackupsRequest request) {
  CO_RETURN_IF_ERROR(ValidateListBackups(request));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));

  ListBackupsResponse response;
  const cluster::Catalog::Tables& tables = catalog->tables();
  for (auto next = tables.upper_bound(request.exclusive_start_backup_id); next != tables.end();
       ++next) {
    const wire::Table& entry = next->second->entry;
    if (!IsAskedFor(entry, request)) continue;
    if (!context.caller.May(Role::kReadOnly, TableOfBackup(entry.name()))) continue;
    if (std::ssize(response.backups) == request.limit.value_or(kMaxBackupsListed)) {
      response.last_evaluated_backup_id = response.backups.back().id;
      break;
    }
    response.backups.push_back(DescriptionOfBackup(context, entry));
  }
  co_return response;
}

absl::Status Authorize(const Caller& caller, const ReadBackupRequest& request) {
  return caller.Require(Role::kReadOnly, TableOfBackup(request.backup_id));
}

Answer<ReadBackupResponse> Run(Context context, ReadBackupRequest request) {
  if (request.position.empty()) AppendFixed64(request.position, 0);
  if (request.position.size() < sizeof(Token)) {
    co_return Invalid("The position is not one that ReadBackup gave");
  }
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  if (!backup->entry.backup().available()) {
    co_return BackupError(BackupFault::kBackupInUse,
                          fmt::format("Backup is being created: {}", request.backup_id));
  }

  const Token token = item::TokenOf(request.position);
  wire::Request read;
  read.mutable_read_range()->set_table(backup->id().value);
  read.mutable_read_range()->set_lower(std::move(request.position));
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await Call(context, token, std::move(read)));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return BackupNotFound(request.backup_id);
  CO_RETURN_IF_ERROR(StatusOf(reply, backup->entry));

  ReadBackupResponse response;
  for (const std::string& bytes : reply.page().items()) response.items.emplace_back(bytes);
  response.next_position = PositionAfter(reply.page(), context.proxy.catalog()->PartitionOf(token));
  co_return std::move(response);
}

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

absl::Status Authorize(const Caller& caller, const DeleteBackupRequest& request) {
  return caller.Require(Role::kAdmin, TableOfBackup(request.backup_id));
}

Answer<BackupDescription> Run(Context context, DeleteBackupRequest request) {
  CO_RETURN_IF_ERROR(ValidateBackupId(request.backup_id));
  wire::CatalogChange change;
  change.set_delete_backup(request.backup_id);
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id,
                                             BackupFault::kNoBackup, BackupFault::kBackupInUse));
  co_return DescriptionOfBackup(context, reply.table());
}

}  // namespace roundel::router
