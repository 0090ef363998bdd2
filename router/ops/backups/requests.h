// The requests and responses of the operations on backups. The fields mean what their namesakes in
// proto/roundel/v1 do.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "item/encoded.h"
#include "roundel/v1/backup.pb.h"
#include "router/ops/tables/requests.h"

namespace roundel::router {

inline constexpr int64_t kMaxBackupsListed = 100;

struct BackupDescription {
  std::string id;
  std::string name;
  v1::BackupStatus status = v1::BACKUP_STATUS_CREATING;
  int64_t created_unix_millis = 0;
  int64_t expires_unix_millis = 0;
  TableDescription table;
};

using CreateBackupRequest = v1::CreateBackupRequest;
using CreateBackupResponse = std::vector<BackupDescription>;

using DescribeBackupRequest = v1::DescribeBackupRequest;
using DescribeBackupResponse = BackupDescription;

using DeleteBackupRequest = v1::DeleteBackupRequest;
using DeleteBackupResponse = BackupDescription;

struct ListBackupsRequest {
  std::optional<std::string> table_name;
  std::string exclusive_start_backup_id;
  std::optional<int64_t> limit;
  // Which kinds to list, and when they were created.
  bool lasting = true;
  bool temporary = true;
  WallTime from = WallTime::min();
  WallTime before = WallTime::max();
};

struct ListBackupsResponse {
  std::vector<BackupDescription> backups;
  std::optional<std::string> last_evaluated_backup_id;
};

// The table that a restore makes. What is absent is as in the source.
struct RestoreTarget {
  std::string table_name;
  std::optional<wire::Throughput> throughput;
  std::optional<std::vector<std::string>> keep_indexes;
  std::map<std::string, wire::Throughput> index_throughputs;
  // For a door whose overrides make sense only beside the source. It sets the three fields above.
  std::function<absl::Status(const wire::Table& source, RestoreTarget&)> adapt;
  std::optional<wire::Encryption> encryption;
};

struct RestoreTableFromBackupRequest {
  std::string backup_id;
  RestoreTarget target;
  std::string request_id;
};

using RestoreTableFromBackupResponse = TableDescription;

using ReadBackupRequest = v1::ReadBackupRequest;

struct ReadBackupResponse {
  std::vector<item::EncodedItem> items;
  std::string next_position;
};

}  // namespace roundel::router
