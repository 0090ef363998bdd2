#include "base/status.h"
#include "router/ops/backup_entry.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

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

}  // namespace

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

}  // namespace roundel::router
