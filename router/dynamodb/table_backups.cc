#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "router/dynamodb/backup_description.h"
#include "router/dynamodb/table_description.h"
#include "router/dynamodb/table_operations.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

// Well within what a WallTime holds.
constexpr double kLatestBoundSeconds = 9e9;

std::optional<WallTime> ReadTimeBound(const Field& field) {
  const std::optional<double> seconds = field.Double();
  if (!seconds) return std::nullopt;
  // Rounded, since a time that was listed to the millisecond must bound its own backup exactly.
  const std::chrono::duration<double> time(std::clamp(*seconds, 0.0, kLatestBoundSeconds));
  return WallTime(std::chrono::round<std::chrono::microseconds>(time));
}

void WriteBackupList(Writer& out, const ListBackupsResponse& response) {
  out.Key("BackupSummaries").BeginArray();
  for (const BackupDescription& backup : response.backups) WriteBackupSummary(out, backup);
  out.EndArray();
  if (response.last_evaluated_backup_id) {
    out.Key("LastEvaluatedBackupArn").String(TableArnOf(*response.last_evaluated_backup_id));
  }
}

}  // namespace

Work CreateBackup(const Field& input, Call call) {
  CreateBackupRequest request{.table_names = {SubjectTable(input)},
                              .request_id = std::string(call.request_id)};
  // Its constraints are those of an index's name.
  request.backup_name = input["BackupName"].Required().IndexName().value_or("");
  return Execute(call, std::move(request),
                 [](Writer& out, const std::vector<BackupDescription>& backups) {
                   WriteBackupDetails(out, backups.front());
                 });
}

Work DescribeBackup(const Field& input, Call call) {
  return Execute(call, DescribeBackupRequest{ReadBackupArn(input["BackupArn"].Required())},
                 WriteBackupDescription);
}

Work DeleteBackup(const Field& input, Call call) {
  return Execute(call,
                 DeleteBackupRequest{.backup_id = ReadBackupArn(input["BackupArn"].Required()),
                                     .request_id = std::string(call.request_id)},
                 WriteBackupDescription);
}

Work ListBackups(const Field& input, Call call) {
  // Whether each lists lasting backups, and temporary ones.
  static constexpr auto kTypes =
      std::to_array<Choice<std::pair<bool, bool>>>({{"USER", {true, false}},
                                                    {"SYSTEM", {false, true}},
                                                    {"AWS_BACKUP", {false, false}},
                                                    {"ALL", {true, true}}});
  ListBackupsRequest request;
  if (input["TableName"]) request.table_name = input["TableName"].TableName();
  request.exclusive_start_backup_id = ReadBackupArn(input["ExclusiveStartBackupArn"]);
  request.limit = input["Limit"].Range(1, kMaxBackupsListed).Integer();
  std::tie(request.lasting, request.temporary) =
      input["BackupType"].Enum(kTypes).value_or(kTypes.front().value);
  request.from = ReadTimeBound(input["TimeRangeLowerBound"]).value_or(request.from);
  request.before = ReadTimeBound(input["TimeRangeUpperBound"]).value_or(request.before);
  return Execute(call, std::move(request), WriteBackupList);
}

}  // namespace roundel::router::dynamodb
