// The operations on backups. A backup is an entry of the catalog, which the partitions fill.
#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "router/errors.h"
#include "router/ops/backups/filling.h"
#include "router/ops/call_partition.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxBackupIdBytes = 1024;

BackupDescription DescriptionOfBackup(const Context& context, const wire::Table& entry) {
  const wire::Backup& backup = entry.backup();
  BackupDescription out{.id = entry.name(),
                        .name = backup.name(),
                        .created_unix_millis = entry.created_unix_millis(),
                        .expires_unix_millis = backup.expires_unix_millis(),
                        .table = DescriptionOf(context, backup.source())};
  if (backup.available()) out.status = v1::BACKUP_STATUS_AVAILABLE;
  if (entry.deleting()) out.status = v1::BACKUP_STATUS_DELETED;
  out.table.sizes[backup.source().id()] = {backup.item_count(), backup.bytes()};
  return out;
}

absl::Status ValidateBackupId(std::string_view id) {
  const auto is_printable = [](char c) { return '!' <= c && c <= '~'; };
  if (id.size() <= kMaxBackupIdBytes && std::ranges::all_of(id, is_printable) &&
      id.substr(TableOfBackup(id).size()).starts_with(cluster::kBackupInfix)) {
    return absl::OkStatus();
  }
  return Invalid("Invalid backup: its id, which also ends its ARN, is TABLE/backup/NUMBER");
}

absl::Status BackupNotFound(std::string_view id) {
  return BackupError(BackupFault::kNoBackup, fmt::format("Backup not found: {}", id));
}

// By a confirmed catalog. One that is being deleted is not found.
Answer<cluster::TablePtr> FindBackup(Context context, std::string id) {
  CO_RETURN_IF_ERROR(ValidateBackupId(id));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  const auto found = catalog->tables().find(id);
  if (found == catalog->tables().end() || found->second->entry.deleting()) {
    co_return BackupNotFound(id);
  }
  co_return found->second;
}

absl::Status ValidateCreateBackup(const CreateBackupRequest& request) {
  if (request.table_names().empty()) return Invalid("A backup needs at least one table");
  std::set<std::string_view> seen;
  for (const std::string& name : request.table_names()) {
    RETURN_IF_ERROR(ValidateTableName(name));
    if (!seen.insert(name).second) return Invalid("The table {} is named twice", name);
  }
  Constraints constraints;
  constraints.CheckTableName("backupName", request.backup_name());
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
  const WallTime created = FromUnixMillis(entry.created_unix_millis());
  return (!request.table_name || request.table_name == entry.backup().source().name()) &&
         (entry.backup().expires_unix_millis() != 0 ? request.temporary : request.lasting) &&
         request.from <= created && created < request.before;
}

// A position is the least key that is still to be read.
std::string PositionAfter(const wire::Page& page, uint64_t last_token) {
  if (!page.last_key().empty()) return page.last_key() + '\0';
  std::string position;
  if (last_token != std::numeric_limits<uint64_t>::max()) {
    AppendFixed64(position, last_token + 1);
  }
  return position;
}

}  // namespace

Answer<std::vector<BackupDescription>> Run(Context context, CreateBackupRequest request) {
  CO_RETURN_IF_ERROR(ValidateCreateBackup(request));
  wire::CatalogChange change;
  wire::CatalogChange::CreateBackups& create = *change.mutable_create_backups();
  *create.mutable_tables() = request.table_names();
  create.set_name(request.backup_name());
  create.set_temporary(request.temporary());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id(),
                                             BackupFault::kNoTable, BackupFault::kTableInUse));

  const Instant began = context.loop.Now();
  std::vector<BackupDescription> backups;
  for (const wire::Table& entry : reply.catalog_update().tables()) {
    co_await AwaitFilling(context, entry, began);
    backups.push_back(DescriptionOfBackup(context, entry));
  }
  co_return std::move(backups);
}

Answer<BackupDescription> Run(Context context, DescribeBackupRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id()));
  co_return DescriptionOfBackup(context, backup->entry);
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
    if (!PermissionFor<ListBackupsRequest>(context).Lists(TableOfBackup(entry.name()))) continue;
    if (std::ssize(response.backups) == request.limit.value_or(kMaxBackupsListed)) {
      response.last_evaluated_backup_id = response.backups.back().id;
      break;
    }
    response.backups.push_back(DescriptionOfBackup(context, entry));
  }
  co_return response;
}

Answer<ReadBackupResponse> Run(Context context, ReadBackupRequest request) {
  std::string position = request.position();
  if (position.empty()) AppendFixed64(position, 0);
  if (position.size() < sizeof(Token)) {
    co_return Invalid("The position is not one that ReadBackup gave");
  }
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id()));
  if (!backup->entry.backup().available()) {
    co_return BackupError(BackupFault::kBackupInUse,
                          fmt::format("Backup is being created: {}", request.backup_id()));
  }

  const Token token = item::TokenOf(position);
  wire::Request read;
  read.mutable_read_range()->set_table(backup->id().value);
  read.mutable_read_range()->set_of_backup(backup->has_recovery());
  read.mutable_read_range()->set_lower(std::move(position));
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await Call(context, token, std::move(read)));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return BackupNotFound(request.backup_id());
  CO_RETURN_IF_ERROR(StatusOf(reply, backup->entry));

  ReadBackupResponse response;
  for (const std::string& bytes : reply.page().items()) response.items.emplace_back(bytes);
  const uint64_t last_token = reply.has_last_token()
                                  ? reply.last_token()
                                  : context.proxy.catalog()->PartitionOf(token).last_token();
  response.next_position = PositionAfter(reply.page(), last_token);
  co_return std::move(response);
}

Answer<TableDescription> Run(Context context, RestoreTableFromBackupRequest request) {
  CO_RETURN_IF_ERROR(PermissionFor<RestoreTableFromBackupRequest>(context)
                         .Needing(Role::kReadOnly)
                         .Reading()
                         .Backup(request.backup_id));
  CO_RETURN_IF_ERROR(ValidateTableName(request.target.table_name));
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  wire::Restore origin;
  origin.set_backup_name(request.backup_id);
  co_return co_await Restore(context, backup->entry.backup().source(), origin, request.target,
                             request.request_id);
}

Answer<BackupDescription> Run(Context context, DeleteBackupRequest request) {
  CO_RETURN_IF_ERROR(ValidateBackupId(request.backup_id()));
  // A key that is only for backups may clear away its temporary ones, and destroy nothing else.
  if (absl::Status admin = PermissionFor<DeleteBackupRequest>(context)
                               .Needing(Role::kAdmin)
                               .Backup(request.backup_id());
      !admin.ok()) {
    CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                        co_await FindBackup(context, request.backup_id()));
    if (backup->entry.backup().expires_unix_millis() == 0) co_return admin;
  }
  wire::CatalogChange change;
  change.set_delete_backup(request.backup_id());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeBackups(context, std::move(change), request.request_id(),
                                             BackupFault::kNoBackup, BackupFault::kBackupInUse));
  co_return DescriptionOfBackup(context, reply.table());
}

}  // namespace roundel::router
