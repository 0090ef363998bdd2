// The operations on backups.
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/restore_parameters.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kShortestBackupArn = 37;
constexpr size_t kLongestBackupArn = 1024;

// The id in a backup's ARN; empty if the field is absent.
std::string ReadBackupArn(const Field& field) {
  const std::optional<std::string_view> arn =
      field.Length(kShortestBackupArn, kLongestBackupArn).String();
  if (!arn) return "";
  const std::string_view id = TableNameIn(*arn);
  if (id.empty() || id == *arn) field.Refuse(Invalid("Invalid Backup ARN"));
  return std::string(id);
}

std::string_view NameOfBackupStatus(v1::BackupStatus status) {
  if (status == v1::BACKUP_STATUS_CREATING) return "CREATING";
  return status == v1::BACKUP_STATUS_DELETED ? "DELETED" : "AVAILABLE";
}

void WriteFactsOfBackup(Writer& out, const BackupDescription& backup) {
  const bool expires = backup.expires_unix_millis != 0;
  out.Key("BackupArn").String(TableArnOf(backup.id)).Key("BackupName").String(backup.name);
  out.Key("BackupSizeBytes").Count(backup.table.SizeOf(backup.table.entry).bytes);
  out.Key("BackupStatus").String(NameOfBackupStatus(backup.status));
  out.Key("BackupType").String(expires ? "SYSTEM" : "USER");
  out.Key("BackupCreationDateTime").Time(backup.created_unix_millis);
  if (expires) out.Key("BackupExpiryDateTime").Time(backup.expires_unix_millis);
}

void WriteSourceRates(Writer& out, const wire::Throughput& rates) {
  out.Key("ProvisionedThroughput").BeginObject();
  out.Key("ReadCapacityUnits").Count(rates.provisioned() ? rates.read_units() : 0);
  out.Key("WriteCapacityUnits").Count(rates.provisioned() ? rates.write_units() : 0).EndObject();
  WriteCeilings(out, rates);
}

void WriteSourceDetails(Writer& out, const TableDescription& table) {
  const wire::Table& entry = table.entry;
  WriteTableIdentity(out.Key("SourceTableDetails").BeginObject(), table);
  WriteTableKey(out, entry);
  out.Key("TableCreationDateTime").Time(entry.created_unix_millis());
  out.Key("TableSizeBytes").Count(table.SizeOf(entry).bytes);
  out.Key("ItemCount").Count(table.SizeOf(entry).item_count);
  WriteSourceRates(out, entry.throughput());
  out.Key("BillingMode")
      .String(entry.throughput().provisioned() ? "PROVISIONED" : "PAY_PER_REQUEST");
  out.EndObject();
}

void WriteSourceFeatures(Writer& out, const wire::Table& table) {
  out.Key("SourceTableFeatureDetails").BeginObject();
  WriteIndexes(out, table, [&out](const wire::Index& index) {
    if (index.global()) WriteSourceRates(out, index.throughput());
  });
  if (const wire::Stream* stream = LatestStreamOf(table)) {
    WriteStreamSpecification(out.Key("StreamDescription"), *stream);
  }
  WriteSseDescription(out, table);
  if (!table.ttl_attribute().empty()) {
    out.Key("TimeToLiveDescription").BeginObject().Key("TimeToLiveStatus").String("ENABLED");
    out.Key("AttributeName").String(table.ttl_attribute()).EndObject();
  }
  out.EndObject();
}

void WriteBackupDetails(Writer& out, const BackupDescription& backup) {
  WriteFactsOfBackup(out.Key("BackupDetails").BeginObject(), backup);
  out.EndObject();
}

void WriteBackupDescription(Writer& out, const BackupDescription& backup) {
  out.Key("BackupDescription").BeginObject();
  WriteBackupDetails(out, backup);
  WriteSourceDetails(out, backup.table);
  WriteSourceFeatures(out, backup.table.entry);
  out.EndObject();
}

void WriteBackupList(Writer& out, const ListBackupsResponse& response) {
  out.Key("BackupSummaries").BeginArray();
  for (const BackupDescription& backup : response.backups) {
    WriteTableIdentity(out.BeginObject(), backup.table);
    WriteFactsOfBackup(out, backup);
    out.EndObject();
  }
  out.EndArray();
  if (response.last_evaluated_backup_id) {
    out.Key("LastEvaluatedBackupArn").String(TableArnOf(*response.last_evaluated_backup_id));
  }
}

}  // namespace

Work CreateBackup(const Field& input, Call call) {
  CreateBackupRequest request;
  request.add_table_names(ReadTableName(input));
  // Its constraints are those of an index's name.
  request.set_backup_name(input["BackupName"].Required().IndexName().value_or(""));
  request.set_request_id(std::string(call.request_id));
  return Execute(call, std::move(request), [](Writer& out, const CreateBackupResponse& backups) {
    WriteBackupDetails(out, backups.front());
  });
}

Work DescribeBackup(const Field& input, Call call) {
  DescribeBackupRequest request;
  request.set_backup_id(ReadBackupArn(input["BackupArn"].Required()));
  return Execute(call, std::move(request), WriteBackupDescription);
}

Work DeleteBackup(const Field& input, Call call) {
  DeleteBackupRequest request;
  request.set_backup_id(ReadBackupArn(input["BackupArn"].Required()));
  request.set_request_id(std::string(call.request_id));
  return Execute(call, std::move(request), WriteBackupDescription);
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
  request.from = ReadTime(input["TimeRangeLowerBound"]).value_or(request.from);
  request.before = ReadTime(input["TimeRangeUpperBound"]).value_or(request.before);
  return Execute(call, std::move(request), WriteBackupList);
}

Work RestoreTableFromBackup(const Field& input, Call call) {
  RestoreTableFromBackupRequest request{ReadBackupArn(input["BackupArn"].Required()),
                                        ReadRestoreTarget(input), std::string(call.request_id)};
  return Execute(call, std::move(request), WriteChangedTable);
}

}  // namespace roundel::router::dynamodb
