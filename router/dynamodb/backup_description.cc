#include "router/dynamodb/backup_description.h"

#include <algorithm>

#include "base/status.h"
#include "router/dynamodb/stream_parameters.h"
#include "router/dynamodb/table_description.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kShortestBackupArn = 37;
constexpr size_t kLongestBackupArn = 1024;

std::string_view NameOfBackupStatus(BackupDescription::Status status) {
  if (status == BackupDescription::Status::kCreating) return "CREATING";
  return status == BackupDescription::Status::kDeleted ? "DELETED" : "AVAILABLE";
}

void WriteFactsOfBackup(Writer& out, const BackupDescription& backup) {
  out.Key("BackupArn").String(TableArnOf(backup.id)).Key("BackupName").String(backup.name);
  out.Key("BackupSizeBytes").Integer(static_cast<int64_t>(backup.table.size.bytes));
  out.Key("BackupStatus").String(NameOfBackupStatus(backup.status));
  out.Key("BackupType").String(backup.expires ? "SYSTEM" : "USER");
  out.Key("BackupCreationDateTime").Time(backup.created);
  if (backup.expires) out.Key("BackupExpiryDateTime").Time(*backup.expires);
}

void WriteSourceRates(Writer& out, const Throughput& rates) {
  const auto units = [&](uint64_t set) {
    return rates.provisioned ? static_cast<int64_t>(set) : 0;
  };
  out.Key("ProvisionedThroughput").BeginObject();
  out.Key("ReadCapacityUnits").Integer(units(rates.read_units));
  out.Key("WriteCapacityUnits").Integer(units(rates.write_units)).EndObject();
  WriteCeilings(out, rates);
}

void WriteSourceDetails(Writer& out, const TableDescription& table) {
  const Throughput& rates = table.definition.throughput;
  out.Key("SourceTableDetails").BeginObject();
  WriteTableIdentity(out, table);
  WriteTableKey(out, table.definition.key_schema);
  out.Key("TableCreationDateTime").Time(table.created);
  out.Key("TableSizeBytes").Integer(static_cast<int64_t>(table.size.bytes));
  out.Key("ItemCount").Integer(static_cast<int64_t>(table.size.item_count));
  WriteSourceRates(out, rates);
  out.Key("BillingMode").String(rates.provisioned ? "PROVISIONED" : "PAY_PER_REQUEST").EndObject();
}

void WriteSourceIndexes(Writer& out, const TableDescription& table, bool global) {
  const auto listed = [global](const IndexDescription& index) {
    return index.definition.global == global;
  };
  if (std::ranges::none_of(table.indexes, listed)) return;
  out.Key(global ? "GlobalSecondaryIndexes" : "LocalSecondaryIndexes").BeginArray();
  for (const IndexDescription& index : table.indexes) {
    if (!listed(index)) continue;
    WriteIndexShape(out.BeginObject(), index.definition);
    if (global) WriteSourceRates(out, index.definition.throughput);
    out.EndObject();
  }
  out.EndArray();
}

void WriteSourceFeatures(Writer& out, const TableDescription& table) {
  out.Key("SourceTableFeatureDetails").BeginObject();
  WriteSourceIndexes(out, table, /*global=*/false);
  WriteSourceIndexes(out, table, /*global=*/true);
  if (table.latest_stream) {
    out.Key("StreamDescription").BeginObject().Key("StreamEnabled").Boolean(true);
    out.Key("StreamViewType").String(NameOfView(table.latest_stream->view)).EndObject();
  }
  if (!table.time_to_live_attribute.empty()) {
    out.Key("TimeToLiveDescription").BeginObject().Key("TimeToLiveStatus").String("ENABLED");
    out.Key("AttributeName").String(table.time_to_live_attribute).EndObject();
  }
  out.EndObject();
}

}  // namespace

std::string ReadBackupArn(const Field& field) {
  const std::optional<std::string_view> arn =
      field.Length(kShortestBackupArn, kLongestBackupArn).String();
  if (!arn) return "";
  const std::string_view id = TableNameIn(*arn);
  if (id.empty() || id == *arn) field.Refuse(Invalid("Invalid Backup ARN"));
  return std::string(id);
}

void WriteBackupDetails(Writer& out, const BackupDescription& backup) {
  WriteFactsOfBackup(out.Key("BackupDetails").BeginObject(), backup);
  out.EndObject();
}

void WriteBackupDescription(Writer& out, const BackupDescription& backup) {
  out.Key("BackupDescription").BeginObject();
  WriteBackupDetails(out, backup);
  WriteSourceDetails(out, backup.table);
  WriteSourceFeatures(out, backup.table);
  out.EndObject();
}

void WriteBackupSummary(Writer& out, const BackupDescription& backup) {
  WriteTableIdentity(out.BeginObject(), backup.table);
  WriteFactsOfBackup(out, backup);
  out.EndObject();
}

}  // namespace roundel::router::dynamodb
