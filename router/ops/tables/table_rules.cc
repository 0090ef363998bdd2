#include "router/ops/tables/table_rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "item/utf8.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

using cluster::InvalidParameter;

// On either side of a global index's key.
constexpr int kMaxKeyParts = 4;
constexpr size_t kMaxTagKeyLength = 128;
constexpr size_t kMaxTagValueLength = 256;

absl::Status CheckUnits(std::string_view field, uint64_t units) {
  if (units <= kMaxUnitsPerSecond) return absl::OkStatus();
  return Invalid("Given value {} for {} is out of bounds", units, field);
}

absl::Status CheckWarm(uint64_t read_units, uint64_t write_units) {
  RETURN_IF_ERROR(CheckUnits("ReadUnitsPerSecond", read_units));
  return CheckUnits("WriteUnitsPerSecond", write_units);
}

absl::Status CheckRateChange(const RateChange& change) {
  RETURN_IF_ERROR(CheckUnits("ReadCapacityUnits", change.read_units()));
  RETURN_IF_ERROR(CheckUnits("WriteCapacityUnits", change.write_units()));
  RETURN_IF_ERROR(CheckUnits("MaxReadRequestUnits", change.max_read_units()));
  RETURN_IF_ERROR(CheckUnits("MaxWriteRequestUnits", change.max_write_units()));
  RETURN_IF_ERROR(CheckWarm(change.warm_read_units(), change.warm_write_units()));
  Constraints constraints;
  if (change.has_write_units()) {
    constraints.CheckRange("provisionedThroughput.writeCapacityUnits", change.write_units(), 1);
  }
  if (change.has_read_units()) {
    constraints.CheckRange("provisionedThroughput.readCapacityUnits", change.read_units(), 1);
  }
  return constraints.status();
}

// Of a new table or global index.
absl::Status CheckRates(const auto& owner) {
  RETURN_IF_ERROR(ValidateThroughput(owner.throughput()));
  return CheckWarm(owner.warm_throughput().read_units(), owner.warm_throughput().write_units());
}

absl::Status CheckIndexName(std::string_view name) {
  Constraints constraints;
  constraints.CheckTableName("indexName", name);
  return constraints.status();
}

absl::Status CheckKeyNames(const std::vector<wire::KeyAttribute>& key) {
  Constraints constraints;
  std::set<std::string_view> names;
  for (size_t i = 0; i < key.size(); ++i) {
    constraints.CheckLength(fmt::format("keySchema.{}.member.attributeName", i + 1), key[i].name(),
                            1, kMaxKeyNameBytes);
    names.insert(key[i].name());
  }
  RETURN_IF_ERROR(constraints.status());
  if (names.size() == key.size()) return absl::OkStatus();
  if (key.size() > 2)
    return Invalid("The KeySchema contains multiple key attributes with the same name");
  return Invalid("Both the Hash Key and the Range Key element in the KeySchema have the same name");
}

absl::Status CheckIndexKey(const wire::Index& index) {
  if (index.partition_key().empty()) {
    return Invalid("Invalid KeySchema: The first KeySchemaElement is not a HASH key type");
  }
  if (index.partition_key_size() > kMaxKeyParts || index.sort_key_size() > kMaxKeyParts) {
    return InvalidParameter("The KeySchema exceeds the maximum allowed number of {} key attributes",
                            index.partition_key_size() > kMaxKeyParts ? "HASH" : "RANGE");
  }
  std::vector<wire::KeyAttribute> key(index.partition_key().begin(), index.partition_key().end());
  key.insert(key.end(), index.sort_key().begin(), index.sort_key().end());
  return CheckKeyNames(key);
}

absl::Status CheckProjection(const wire::Index& index) {
  const auto& names = index.non_key_attributes();
  if (index.projection() != wire::Index::INCLUDE) {
    if (names.empty()) return absl::OkStatus();
    return InvalidParameter("ProjectionType is {}, but NonKeyAttributes is specified",
                            wire::Index::Projection_Name(index.projection()));
  }
  if (names.empty()) {
    return InvalidParameter("ProjectionType is INCLUDE, but NonKeyAttributes is not specified");
  }
  Constraints constraints;
  if (std::cmp_greater(names.size(), kMaxNonKeyAttributes)) {
    constraints.Add("projection.nonKeyAttributes",
                    fmt::format("have length less than or equal to {}", kMaxNonKeyAttributes));
    return constraints.status();
  }
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    constraints.CheckLength("projection.nonKeyAttributes.member", name, 1, kMaxKeyNameBytes);
    if (!seen.insert(name).second) {
      return InvalidParameter("Duplicate element in NonKeyAttributes: {}", name);
    }
  }
  return constraints.status();
}

absl::Status CheckLocalIndex(const wire::Table& table, const wire::Index& index) {
  const std::string& name = index.name();
  RETURN_IF_ERROR(CheckIndexName(name));
  RETURN_IF_ERROR(ValidateRoomForLocalIndex(table));
  RETURN_IF_ERROR(CheckIndexKey(index));
  if (index.partition_key_size() > 1 || index.sort_key_size() > 1) {
    return InvalidParameter("A LocalSecondaryIndex has one hash key and one range key: {}", name);
  }
  if (index.sort_key().empty()) {
    return InvalidParameter("Index KeySchema does not have a range key for index: {}", name);
  }
  if (index.partition_key(0).name() != table.partition_key().name()) {
    return InvalidParameter(
        "Index KeySchema does not have the same leading hash key as table KeySchema for index: {}. "
        "index hash key: {}, table hash key: {}",
        name, index.partition_key(0).name(), table.partition_key().name());
  }
  return CheckProjection(index);
}

absl::Status CheckVectorIndex(const wire::Index& index) {
  const wire::Index::Vector& vector = index.vector();
  Constraints constraints;
  constraints.CheckLength("vectorAttribute.attributeName", vector.attribute(), 1, kMaxKeyNameBytes);
  RETURN_IF_ERROR(constraints.status());
  if (vector.dimensions() < 1 || vector.dimensions() > cluster::kMaxVectorDimensions) {
    return InvalidParameter("Number of dimensions must be between 1 and {} inclusive.",
                            cluster::kMaxVectorDimensions);
  }
  if (index.partition_key_size() > 1 || !index.sort_key().empty() ||
      std::cmp_greater(vector.filters_size(), cluster::kMaxVectorFilters)) {
    return InvalidParameter(
        "The SearchSchema of a vector index may have one HASH element, {} INLINE_FILTER elements "
        "and no range key: {}",
        cluster::kMaxVectorFilters, index.name());
  }
  std::set<std::string_view> names;
  for (const auto* keys : {&index.partition_key(), &vector.filters()}) {
    for (const wire::KeyAttribute& key : *keys) {
      constraints.CheckLength("searchSchema.member.attributeName", key.name(), 1, kMaxKeyNameBytes);
      if (names.insert(key.name()).second) continue;
      return InvalidParameter("Duplicate element in SearchSchema: {}", item::Excerpt(key.name()));
    }
  }
  RETURN_IF_ERROR(constraints.status());
  return CheckProjection(index);
}

// Of the kinds that a table can be given at any time.
absl::Status CheckAddableIndex(const wire::Index& index) {
  RETURN_IF_ERROR(CheckIndexName(index.name()));
  if (index.has_vector()) return CheckVectorIndex(index);
  if (!index.global()) {
    return InvalidParameter("A LocalSecondaryIndex can only be made with its table: {}",
                            index.name());
  }
  RETURN_IF_ERROR(CheckIndexKey(index));
  RETURN_IF_ERROR(CheckProjection(index));
  return CheckRates(index);
}

absl::Status CheckIndexMode(const wire::Throughput& table, const wire::Index& index) {
  if (index.throughput().provisioned() == table.provisioned()) return absl::OkStatus();
  if (table.provisioned()) {
    return InvalidParameter("ProvisionedThroughput is not specified for index: {}", index.name());
  }
  return InvalidParameter(
      "ProvisionedThroughput should not be specified for index: {} when BillingMode is "
      "PAY_PER_REQUEST",
      index.name());
}

absl::Status TooManyGlobalIndexes() {
  return InvalidParameter("GlobalSecondaryIndex count exceeds the per-table limit of {}",
                          cluster::kMaxGlobalIndexes);
}

// DynamoDB takes letters, digits and spaces of any script. All that is not ASCII passes for those.
bool FitsTag(char c) {
  return !absl::ascii_isascii(c) || absl::ascii_isalnum(c) || absl::ascii_isspace(c) ||
         std::string_view("+-=._:/@").find(c) != std::string_view::npos;
}

absl::Status CheckTagKey(std::string_view key) {
  if (key.empty() || item::Utf16Length(key) > kMaxTagKeyLength ||
      !std::ranges::all_of(key, FitsTag)) {
    return Invalid("The Tag Key provided is invalid, Key: {}", item::Excerpt(key));
  }
  if (absl::StartsWithIgnoreCase(std::string(key), "aws:"))
    return Invalid("Tag Key cannot be prefixed with aws:, Key: {}", key);
  return absl::OkStatus();
}

absl::Status CheckTagCount(size_t count) {
  return count <= cluster::kMaxTags ? absl::OkStatus() : cluster::TooManyTags();
}

absl::Status CheckTags(const google::protobuf::RepeatedPtrField<wire::Tag>& tags) {
  for (const wire::Tag& tag : tags) {
    RETURN_IF_ERROR(CheckTagKey(tag.key()));
    const std::string& value = tag.value();
    if (item::Utf16Length(value) > kMaxTagValueLength || !std::ranges::all_of(value, FitsTag)) {
      return Invalid("The Tag Value provided is invalid, Value: {}", item::Excerpt(value));
    }
  }
  return CheckTagCount(tags.size());
}

// A table that is being loaded has nothing that would record the load, or outlast a failed one.
absl::Status CheckLoader(const wire::Table& table) {
  constexpr size_t kMaxLoaderBytes = 255;
  const std::string& loader = table.restore().loader();
  if (loader.size() > kMaxLoaderBytes) {
    return Invalid("A loader's name may have {} bytes at most", kMaxLoaderBytes);
  }
  if (loader.empty() || (table.streams().empty() && !table.deletion_protection() &&
                         table.recovery().period_seconds() == 0)) {
    return absl::OkStatus();
  }
  return Invalid(
      "A table with a loader gets a stream, recovery or deletion protection only with "
      "finish_loading");
}

absl::Status CheckLoaderChange(const TableChange& change) {
  if (change.loading_table() == 0) {
    return change.finish_loading() ? Invalid("finish_loading needs loading_table_id")
                                   : absl::OkStatus();
  }
  if (!change.finish_loading() && (change.has_enable_stream() || change.deletion_protection())) {
    return Invalid(
        "A table with a loader gets a stream or deletion protection only with finish_loading");
  }
  Constraints constraints;
  if (change.has_time_to_live()) {
    constraints.CheckLength("finishLoading.timeToLiveAttribute", change.time_to_live().attribute(),
                            1, kMaxTimeToLiveAttributeLength);
  }
  return constraints.status();
}

absl::Status CheckEncryption(const wire::Encryption& encryption) {
  constexpr size_t kMaxKmsKeyBytes = 2048;
  if (!encryption.required() && !encryption.kms_key().empty()) {
    return InvalidParameter("KMSMasterKeyId can not be specified if Enabled is false");
  }
  if (encryption.kms_key().size() <= kMaxKmsKeyBytes) return absl::OkStatus();
  return InvalidParameter("KMSMasterKeyId is longer than {} bytes", kMaxKmsKeyBytes);
}

}  // namespace

absl::Status ValidateDefinition(const wire::Table& table) {
  RETURN_IF_ERROR(ValidateTableName(table.name()));
  RETURN_IF_ERROR(CheckLoader(table));
  RETURN_IF_ERROR(CheckRates(table));
  RETURN_IF_ERROR(CheckEncryption(table.encryption()));
  std::vector<wire::KeyAttribute> key = {table.partition_key()};
  if (table.has_sort_key()) key.push_back(table.sort_key());
  RETURN_IF_ERROR(CheckKeyNames(key));

  RETURN_IF_ERROR(cluster::ValidateVectorIndexes(table));
  wire::Table so_far = table;
  so_far.clear_indexes();
  for (const wire::Index& index : table.indexes()) {
    RETURN_IF_ERROR(ValidateNextIndex(so_far, index));
    *so_far.add_indexes() = index;
  }
  return CheckTags(table.tags());
}

absl::Status ValidateChange(const TableChange& change) {
  RETURN_IF_ERROR(ValidateTableName(change.table()));
  if (ChangesNothing(change)) {
    return Invalid(
        "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, "
        "GlobalSecondaryIndexUpdates or SSESpecification or ReplicaUpdates is required");
  }
  RETURN_IF_ERROR(CheckLoaderChange(change));
  RETURN_IF_ERROR(CheckEncryption(change.encryption()));
  RETURN_IF_ERROR(CheckRateChange(change.rates()));
  RETURN_IF_ERROR(ValidateIndexUpdates(change));
  RETURN_IF_ERROR(CheckTags(change.add_tags()));
  for (const std::string& key : change.remove_tags()) RETURN_IF_ERROR(CheckTagKey(key));
  return CheckTagCount(change.remove_tags().size());
}

absl::Status ValidateThroughput(const wire::Throughput& throughput) {
  return CheckRateChange(RatesOf(throughput));
}

absl::Status ValidateRoomForLocalIndex(const wire::Table& table) {
  if (table.has_sort_key()) return absl::OkStatus();
  return InvalidParameter(
      "Table KeySchema does not have a range key, which is required when specifying a "
      "LocalSecondaryIndex");
}

absl::Status ValidateNextIndex(const wire::Table& table, const wire::Index& index) {
  const bool local = cluster::IsLocal(index);
  RETURN_IF_ERROR(local ? CheckLocalIndex(table, index) : CheckAddableIndex(index));
  if (index.global()) RETURN_IF_ERROR(CheckIndexMode(table.throughput(), index));
  if (std::ranges::count(table.indexes(), index.name(), &wire::Index::name) != 0) {
    return InvalidParameter("Duplicate index name: {}", index.name());
  }
  const size_t globals = std::ranges::count_if(table.indexes(), &wire::Index::global);
  if (index.global() && globals >= cluster::kMaxGlobalIndexes) return TooManyGlobalIndexes();
  const size_t locals = std::ranges::count_if(table.indexes(), cluster::IsLocal);
  if (local && locals >= cluster::kMaxLocalIndexes) {
    return InvalidParameter("Number of LocalSecondaryIndexes exceeds per-table limit of {}",
                            cluster::kMaxLocalIndexes);
  }
  return absl::OkStatus();
}

absl::Status ValidateIndexUpdates(const TableChange& change) {
  std::vector<std::string_view> names;
  for (const wire::Index& index : change.add_indexes()) {
    RETURN_IF_ERROR(CheckAddableIndex(index));
    names.emplace_back(index.name());
  }
  names.insert(names.end(), change.remove_indexes().begin(), change.remove_indexes().end());
  for (const auto& update : change.index_rates()) names.emplace_back(update.index());

  std::set<std::string_view> seen;
  for (const std::string_view name : names) {
    RETURN_IF_ERROR(CheckIndexName(name));
    if (seen.insert(name).second) continue;
    return InvalidParameter(
        "Only one global secondary index update per index is allowed simultaneously. Index: {}",
        name);
  }
  const size_t vectors = std::ranges::count_if(change.add_indexes(), &wire::Index::has_vector);
  if (names.size() - vectors > cluster::kMaxGlobalIndexes) return TooManyGlobalIndexes();
  for (const auto& update : change.index_rates()) {
    RETURN_IF_ERROR(CheckRateChange(update.rates()));
  }
  return absl::OkStatus();
}

bool ChangesNothing(TableChange change) {
  change.clear_table();
  if (change.rates().ByteSizeLong() == 0) change.clear_rates();
  return change.ByteSizeLong() == 0;
}

RateChange RatesOf(const wire::Throughput& throughput) {
  RateChange rates;
  if (throughput.provisioned()) {
    rates.set_read_units(throughput.read_units());
    rates.set_write_units(throughput.write_units());
  } else {
    rates.set_max_read_units(throughput.read_units());
    rates.set_max_write_units(throughput.write_units());
  }
  return rates;
}

}  // namespace roundel::router
