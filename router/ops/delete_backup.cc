#include <utility>

#include "base/status.h"
#include "router/ops/backup_entry.h"

namespace roundel::router {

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
