#include "router/grpc/backups.h"

#include <utility>

#include "base/status.h"
#include "router/grpc/tables.h"
#include "router/grpc/values.h"

namespace roundel::router::rpc {
namespace {

v1::BackupStatus StatusInApi(BackupDescription::Status status) {
  switch (status) {
    case BackupDescription::Status::kCreating:
      return v1::BACKUP_STATUS_CREATING;
    case BackupDescription::Status::kDeleted:
      return v1::BACKUP_STATUS_DELETED;
    default:
      return v1::BACKUP_STATUS_AVAILABLE;
  }
}

void FillBackup(const BackupDescription& backup, v1::BackupDescription& out) {
  out.set_backup_id(backup.id);
  out.set_backup_name(backup.name);
  out.set_status(StatusInApi(backup.status));
  out.set_created_unix_millis(backup.created.time_since_epoch() / 1ms);
  if (backup.expires) out.set_expires_unix_millis(backup.expires->time_since_epoch() / 1ms);
  Fill(backup.table, *out.mutable_table());
}

}  // namespace

absl::StatusOr<CreateBackupRequest> Take(v1::CreateBackupRequest& in) {
  return CreateBackupRequest{.table_names = {in.table_names().begin(), in.table_names().end()},
                             .backup_name = in.backup_name(),
                             .temporary = in.temporary(),
                             .request_id = in.request_id()};
}

absl::StatusOr<DescribeBackupRequest> Take(v1::DescribeBackupRequest& in) {
  return DescribeBackupRequest{.backup_id = in.backup_id()};
}

absl::StatusOr<ListBackupsRequest> Take(v1::ListBackupsRequest& in) {
  ListBackupsRequest request{.table_name = TakeText(in.mutable_table_name()),
                             .exclusive_start_backup_id = in.exclusive_start_backup_id()};
  if (in.has_limit()) request.limit = in.limit();
  return request;
}

absl::StatusOr<DeleteBackupRequest> Take(v1::DeleteBackupRequest& in) {
  return DeleteBackupRequest{.backup_id = in.backup_id(), .request_id = in.request_id()};
}

absl::StatusOr<RestoreTableFromBackupRequest> Take(v1::RestoreTableFromBackupRequest& in) {
  RestoreTableFromBackupRequest request{.backup_id = in.backup_id(),
                                        .target_table_name = in.target_table_name(),
                                        .request_id = in.request_id()};
  if (in.has_throughput()) {
    ASSIGN_OR_RETURN(request.throughput, ThroughputOf(in.throughput()));
  }
  if (in.has_keep_indexes()) {
    const auto& names = in.keep_indexes().index_names();
    request.keep_indexes.emplace(names.begin(), names.end());
  }
  for (const v1::IndexThroughput& index : in.index_throughputs()) {
    ASSIGN_OR_RETURN(request.index_throughputs[index.index_name()],
                     ThroughputOf(index.throughput()));
  }
  return request;
}

absl::StatusOr<ReadBackupRequest> Take(v1::ReadBackupRequest& in) {
  return ReadBackupRequest{.backup_id = in.backup_id(), .position = in.position()};
}

void Fill(const std::vector<BackupDescription>& backups, v1::CreateBackupResponse& out) {
  for (const BackupDescription& backup : backups) FillBackup(backup, *out.add_backups());
}

void Fill(const BackupDescription& backup, v1::DescribeBackupResponse& out) {
  FillBackup(backup, *out.mutable_backup());
}

void Fill(const ListBackupsResponse& response, v1::ListBackupsResponse& out) {
  for (const BackupDescription& backup : response.backups) FillBackup(backup, *out.add_backups());
  out.set_last_evaluated_backup_id(response.last_evaluated_backup_id.value_or(""));
}

void Fill(const BackupDescription& backup, v1::DeleteBackupResponse& out) {
  FillBackup(backup, *out.mutable_backup());
}

void Fill(const TableDescription& table, v1::RestoreTableFromBackupResponse& out) {
  Fill(table, *out.mutable_table());
}

void Fill(ReadBackupResponse response, v1::ReadBackupResponse& out) {
  FillEach(std::move(response.items), *out.mutable_items());
  out.set_next_position(std::move(response.next_position));
}

}  // namespace roundel::router::rpc
