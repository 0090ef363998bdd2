// The operations on backups. The fields mean what their namesakes in proto/roundel/v1 do.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/ops/operations.h"

namespace roundel::router {

inline constexpr int64_t kMaxBackupsListed = 100;

struct BackupDescription {
  enum class Status : uint8_t { kCreating, kAvailable, kDeleted };

  std::string id;
  std::string name;
  Status status = Status::kCreating;
  WallTime created;
  // If it is temporary.
  std::optional<WallTime> expires;
  TableDescription table;
};

struct CreateBackupRequest {
  using Response = std::vector<BackupDescription>;

  std::vector<std::string> table_names;
  std::string backup_name;
  bool temporary = false;
  std::string request_id;
};

struct DescribeBackupRequest {
  using Response = BackupDescription;

  std::string backup_id;
};

struct ListBackupsResponse {
  std::vector<BackupDescription> backups;
  std::optional<std::string> last_evaluated_backup_id;
};

struct ListBackupsRequest {
  using Response = ListBackupsResponse;

  std::optional<std::string> table_name;
  std::string exclusive_start_backup_id;
  std::optional<int64_t> limit;
  // Which kinds to list, and when they were created.
  bool lasting = true;
  bool temporary = true;
  WallTime from = WallTime::min();
  WallTime before = WallTime::max();
};

struct DeleteBackupRequest {
  using Response = BackupDescription;

  std::string backup_id;
  std::string request_id;
};

struct RestoreTableFromBackupRequest {
  using Response = TableDescription;

  std::string backup_id;
  std::string target_table_name;
  std::optional<Throughput> throughput;
  std::optional<std::vector<std::string>> keep_indexes;
  std::map<std::string, Throughput> index_throughputs;
  std::string request_id;
};

struct ReadBackupResponse {
  std::vector<item::EncodedItem> items;
  std::string next_position;
};

struct ReadBackupRequest {
  using Response = ReadBackupResponse;

  std::string backup_id;
  std::string position;
};

// The name of the table that a backup with this id would be of.
inline std::string_view TableOfBackup(std::string_view id) { return id.substr(0, id.find('/')); }

// A backup may be read by whoever may read a table of its table's name, and so on.
absl::Status Authorize(const Caller& caller, const CreateBackupRequest& request);
absl::Status Authorize(const Caller& caller, const DescribeBackupRequest& request);
absl::Status Authorize(const Caller& caller, const ListBackupsRequest& request);
absl::Status Authorize(const Caller& caller, const DeleteBackupRequest& request);
absl::Status Authorize(const Caller& caller, const RestoreTableFromBackupRequest& request);
absl::Status Authorize(const Caller& caller, const ReadBackupRequest& request);

Answer<std::vector<BackupDescription>> Run(Context context, CreateBackupRequest request);
Answer<BackupDescription> Run(Context context, DescribeBackupRequest request);
Answer<ListBackupsResponse> Run(Context context, ListBackupsRequest request);
Answer<BackupDescription> Run(Context context, DeleteBackupRequest request);
Answer<TableDescription> Run(Context context, RestoreTableFromBackupRequest request);
Answer<ReadBackupResponse> Run(Context context, ReadBackupRequest request);

}  // namespace roundel::router
