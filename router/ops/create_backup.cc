#include <set>
#include <utility>

#include "base/status.h"
#include "router/ops/backup_entry.h"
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

}  // namespace roundel::router
