#include "router/ops/backups/backup_entry.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "router/ops/catalog_change.h"
#include "router/ops/tables/table_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxBackupIdBytes = 1024;
constexpr Duration kFillingPatience = 1s;

bool IsStillFilling(const cluster::Table& table) { return cluster::IsBeingFilled(table.entry); }

absl::Status TargetTaken(const wire::Table& table) {
  if (table.deleting() || table.restore().in_progress()) {
    return BackupError(BackupFault::kTableInUse,
                       fmt::format("Table is being {}: {}",
                                   table.deleting() ? "deleted" : "restored", table.name()));
  }
  return BackupError(BackupFault::kTableExists, MessageOf(TableExists(table.name())));
}

}  // namespace

BackupDescription DescriptionOfBackup(const Context& context, const wire::Table& entry) {
  const wire::Backup& backup = entry.backup();
  const ClusterId cluster{context.proxy.catalog()->cluster().id()};
  BackupDescription out{
      .id = entry.name(),
      .name = backup.name(),
      .created = WallTime(std::chrono::milliseconds(entry.created_unix_millis())),
      .table = DescriptionOf(cluster::Table(backup.source()), cluster, context.loop.WallClock())};
  if (backup.available()) out.status = BackupDescription::Status::kAvailable;
  if (entry.deleting()) out.status = BackupDescription::Status::kDeleted;
  if (backup.expires_unix_millis() != 0) {
    out.expires = WallTime(std::chrono::milliseconds(backup.expires_unix_millis()));
  }
  out.table.size = {backup.item_count(), backup.bytes()};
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

Answer<wire::Reply> ChangeBackups(Context context, wire::CatalogChange change,
                                  std::string request_id, BackupFault absent, BackupFault in_use) {
  CO_RETURN_IF_ERROR(ValidateRequestId(request_id));
  wire::Request request;
  request.set_request_id(std::move(request_id));
  request.set_first_attempt(context.first_attempt);
  *request.mutable_catalog_change() = std::move(change);
  CO_ASSIGN_OR_RETURN(wire::Reply reply,
                      co_await context.proxy.CallCatalog(std::move(request), context.deadline));
  if (reply.outcome() == wire::NO_SUCH_TABLE) co_return BackupError(absent, reply.message());
  if (reply.outcome() == wire::IN_USE) co_return BackupError(in_use, reply.message());
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TargetTaken(reply.table());
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return std::move(reply);
}

Task<> AwaitFilling(Context context, const wire::Table& entry, Instant began) {
  // The answer must still reach a caller whose deadline is near.
  context.deadline = began + std::min(kFillingPatience, (context.deadline - began) / 2);
  const ChangedTable changed{{.id = {entry.id()}}, entry.version()};
  co_await AwaitChange(context, changed, IsStillFilling);
}

}  // namespace roundel::router
