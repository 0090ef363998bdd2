// The operations on backups.
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kShortestBackupArn = 37;
constexpr size_t kLongestBackupArn = 1024;
// Well within what a WallTime holds.
constexpr double kLatestBoundSeconds = 9e9;

std::optional<WallTime> ReadTimeBound(const Field& field) {
  const std::optional<double> seconds = field.Double();
  if (!seconds) return std::nullopt;
  // Rounded, since a time that was listed to the millisecond must bound its own backup exactly.
  const std::chrono::duration<double> time(std::clamp(*seconds, 0.0, kLatestBoundSeconds));
  return WallTime(std::chrono::round<std::chrono::microseconds>(time));
}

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

// These make sense only beside the backup's own definition.
struct Overrides {
  std::optional<bool> provisioned;
  RateChange rates;
  IndexList global_indexes;
  IndexList local_indexes;
};

bool NamesAnyRate(const RateChange& rates) {
  return rates.has_read_units() || rates.has_max_read_units() || rates.has_max_write_units();
}

absl::StatusOr<wire::Throughput> OverriddenThroughput(const Overrides& given,
                                                      const wire::Throughput& kept) {
  const bool provisioned = given.provisioned.value_or(kept.provisioned());
  if (!NamesAnyRate(given.rates) && provisioned == kept.provisioned()) return kept;
  if (provisioned && !NamesAnyRate(given.rates)) return cluster::NoProvision();
  if (!provisioned && given.rates.has_read_units()) return cluster::ProvisionOnDemand();
  ASSIGN_OR_RETURN(wire::Throughput rates, ThroughputOf(given.rates));
  if (rates.provisioned() != provisioned) return cluster::NoProvision();
  return rates;
}

// Equal for two indexes of the same kind, keys and projection.
std::string ShapeOf(const wire::Index& index) {
  wire::Index shape;
  shape.set_global(index.global());
  *shape.mutable_partition_key() = index.partition_key();
  *shape.mutable_sort_key() = index.sort_key();
  shape.set_projection(index.projection());
  const auto& names = index.non_key_attributes();
  for (const std::string& name : std::multiset<std::string>(names.begin(), names.end())) {
    shape.add_non_key_attributes(name);
  }
  return shape.SerializeAsString();
}

// An override may give an index other rates, and nothing else.
absl::Status CheckIsOfBackup(const IndexParameters& given, const wire::Table& source) {
  const auto kept = std::ranges::find(source.indexes(), given.name, &wire::Index::name);
  if (kept != source.indexes().end()) {
    AttributeDefinitions keys(kept->partition_key().begin(), kept->partition_key().end());
    keys.insert(keys.end(), kept->sort_key().begin(), kept->sort_key().end());
    const absl::StatusOr<wire::Index> asked = ResolveIndex(given, keys);
    if (asked.ok() && ShapeOf(*asked) == ShapeOf(*kept)) return absl::OkStatus();
  }
  return cluster::InvalidParameter(
      "Index {} does not match a secondary index of the backup, in its kind, keys and projection",
      given.name);
}

absl::Status KeepIndexes(const IndexList& given, bool global, const wire::Table& source,
                         RestoreTableFromBackupRequest& request) {
  if (!given) {
    for (const wire::Index& index : source.indexes()) {
      if (index.global() == global) request.keep_indexes->push_back(index.name());
    }
    return absl::OkStatus();
  }
  for (const IndexParameters& index : *given) {
    RETURN_IF_ERROR(CheckIsOfBackup(index, source));
    request.keep_indexes->push_back(index.name);
    if (!NamesAnyRate(index.rates)) continue;
    ASSIGN_OR_RETURN(request.index_throughputs[index.name], ThroughputOf(index.rates));
  }
  return absl::OkStatus();
}

Work RestoreWith(Overrides given, RestoreTableFromBackupRequest request, Call call) {
  DescribeBackupRequest describe;
  describe.set_backup_id(request.backup_id);
  CO_ASSIGN_OR_RETURN(const BackupDescription backup, co_await call.Send(std::move(describe)));
  const wire::Table& source = backup.table.entry;
  CO_ASSIGN_OR_RETURN(request.throughput, OverriddenThroughput(given, source.throughput()));
  request.keep_indexes.emplace();
  CO_RETURN_IF_ERROR(KeepIndexes(given.global_indexes, /*global=*/true, source, request));
  CO_RETURN_IF_ERROR(KeepIndexes(given.local_indexes, /*global=*/false, source, request));
  co_return co_await Execute(call, std::move(request), WriteChangedTable);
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
  request.from = ReadTimeBound(input["TimeRangeLowerBound"]).value_or(request.from);
  request.before = ReadTimeBound(input["TimeRangeUpperBound"]).value_or(request.before);
  return Execute(call, std::move(request), WriteBackupList);
}

Work RestoreTableFromBackup(const Field& input, Call call) {
  RestoreTableFromBackupRequest request{
      .backup_id = ReadBackupArn(input["BackupArn"].Required()),
      // It cannot be an ARN, which leaves the constraints of an index's name.
      .target_table_name = input["TargetTableName"].Required().IndexName().value_or(""),
      .request_id = std::string(call.request_id)};
  Overrides given{
      .provisioned = ReadBillingMode(input["BillingModeOverride"]),
      .rates = ReadRates(input["ProvisionedThroughputOverride"],
                         input["OnDemandThroughputOverride"], "table"),
      .global_indexes = ReadIndexList(input["GlobalSecondaryIndexOverride"], /*global=*/true),
      .local_indexes = ReadIndexList(input["LocalSecondaryIndexOverride"], /*global=*/false)};
  RefuseEncryption(input["SSESpecificationOverride"]);
  return RestoreWith(std::move(given), std::move(request), call);
}

}  // namespace roundel::router::dynamodb
