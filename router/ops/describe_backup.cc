#include "base/status.h"
#include "router/ops/backup_entry.h"

namespace roundel::router {

absl::Status Authorize(const Caller& caller, const DescribeBackupRequest& request) {
  return caller.Require(Role::kReadOnly, TableOfBackup(request.backup_id));
}

Answer<BackupDescription> Run(Context context, DescribeBackupRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::TablePtr backup,
                      co_await FindBackup(context, request.backup_id));
  co_return DescriptionOfBackup(context, backup->entry);
}

}  // namespace roundel::router
