// How the operations on backups find, describe and change their entries in the catalog.
#pragma once

#include "router/errors.h"
#include "router/ops/backups/backups.h"

namespace roundel::router {

// `entry` is a backup's.
BackupDescription DescriptionOfBackup(const Context& context, const wire::Table& entry);

absl::Status ValidateBackupId(std::string_view id);
absl::Status BackupNotFound(std::string_view id);
// By a confirmed catalog. One that is being deleted is not found.
Answer<cluster::TablePtr> FindBackup(Context context, std::string id);

// Makes the change. The faults are what NO_SUCH_TABLE and IN_USE mean for it.
Answer<wire::Reply> ChangeBackups(Context context, wire::CatalogChange change,
                                  std::string request_id, BackupFault absent, BackupFault in_use);

// Gives a backup or a restore a moment to finish, so that a small one is ready for the next
// request.
Task<> AwaitFilling(Context context, const wire::Table& entry, Instant began);

}  // namespace roundel::router
