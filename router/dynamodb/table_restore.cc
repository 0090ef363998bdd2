#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "router/dynamodb/backup_description.h"
#include "router/dynamodb/table_description.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_operations.h"
#include "router/dynamodb/table_parameters.h"

namespace roundel::router::dynamodb {
namespace {

// These make sense only beside the backup's own definition.
struct Overrides {
  std::optional<bool> provisioned;
  RateChange rates;
  IndexList global_indexes;
  IndexList local_indexes;
};

bool NamesAnyRate(const RateChange& rates) {
  return rates.read_units || rates.max_read_units || rates.max_write_units;
}

absl::StatusOr<Throughput> OverriddenThroughput(const Overrides& given, const Throughput& kept) {
  const bool provisioned = given.provisioned.value_or(kept.provisioned);
  if (!NamesAnyRate(given.rates) && provisioned == kept.provisioned) return kept;
  if (provisioned && !NamesAnyRate(given.rates)) return cluster::NoProvision();
  if (!provisioned && given.rates.read_units) return cluster::ProvisionOnDemand();
  ASSIGN_OR_RETURN(const Throughput rates, ThroughputOf(given.rates));
  if (rates.provisioned != provisioned) return cluster::NoProvision();
  return rates;
}

// An override may give an index other rates, and nothing else.
absl::Status CheckIsOfBackup(const IndexParameters& given, const TableDescription& source) {
  const auto kept = std::ranges::find_if(source.indexes, [&](const IndexDescription& index) {
    return index.definition.name == given.name && index.definition.global == given.global;
  });
  if (kept != source.indexes.end()) {
    item::IndexSchema schema = kept->definition.schema;
    AttributeDefinitions keys = schema.partition;
    keys.insert(keys.end(), schema.sort.begin(), schema.sort.end());
    absl::StatusOr<IndexDefinition> asked = ResolveIndex(given, keys);
    std::ranges::sort(schema.non_key_attributes);
    if (asked.ok()) std::ranges::sort(asked->schema.non_key_attributes);
    if (asked.ok() && asked->schema == schema) return absl::OkStatus();
  }
  return cluster::InvalidParameter(
      "Index {} does not match a secondary index of the backup, in its kind, keys and projection",
      given.name);
}

absl::Status KeepIndexes(const IndexList& given, bool global, const TableDescription& source,
                         RestoreTableFromBackupRequest& request) {
  if (!given) {
    for (const IndexDescription& index : source.indexes) {
      if (index.definition.global == global) request.keep_indexes->push_back(index.definition.name);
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
  DescribeBackupRequest describe{request.backup_id};
  CO_ASSIGN_OR_RETURN(const BackupDescription backup, co_await call.Send(std::move(describe)));
  CO_ASSIGN_OR_RETURN(request.throughput,
                      OverriddenThroughput(given, backup.table.definition.throughput));
  request.keep_indexes.emplace();
  CO_RETURN_IF_ERROR(KeepIndexes(given.global_indexes, /*global=*/true, backup.table, request));
  CO_RETURN_IF_ERROR(KeepIndexes(given.local_indexes, /*global=*/false, backup.table, request));
  co_return co_await Execute(call, std::move(request), WriteChangedTable);
}

}  // namespace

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
