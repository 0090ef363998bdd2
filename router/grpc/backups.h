// The requests and responses of backup.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "roundel/v1/backup.pb.h"
#include "router/ops/backups/backups.h"

namespace roundel::router::rpc {

absl::StatusOr<CreateBackupRequest> Take(v1::CreateBackupRequest& in);
absl::StatusOr<DescribeBackupRequest> Take(v1::DescribeBackupRequest& in);
absl::StatusOr<ListBackupsRequest> Take(v1::ListBackupsRequest& in);
absl::StatusOr<DeleteBackupRequest> Take(v1::DeleteBackupRequest& in);
absl::StatusOr<RestoreTableFromBackupRequest> Take(v1::RestoreTableFromBackupRequest& in);
absl::StatusOr<ReadBackupRequest> Take(v1::ReadBackupRequest& in);

void Fill(const std::vector<BackupDescription>& backups, v1::CreateBackupResponse& out);
void Fill(const BackupDescription& backup, v1::DescribeBackupResponse& out);
void Fill(const ListBackupsResponse& response, v1::ListBackupsResponse& out);
void Fill(const BackupDescription& backup, v1::DeleteBackupResponse& out);
void Fill(const TableDescription& table, v1::RestoreTableFromBackupResponse& out);
void Fill(ReadBackupResponse response, v1::ReadBackupResponse& out);

}  // namespace roundel::router::rpc
