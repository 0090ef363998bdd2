#include "router/ops/tables/table_rules.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "item/utf8.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

using cluster::InvalidParameter;

// On either side of a global index's key.
constexpr size_t kMaxKeyParts = 4;
constexpr size_t kMaxTagKeyLength = 128;
constexpr size_t kMaxTagValueLength = 256;

absl::Status CheckUnits(std::string_view field, std::optional<uint64_t> units) {
  if (units <= kMaxUnitsPerSecond) return absl::OkStatus();
  return Invalid("Given value {} for {} is out of bounds", *units, field);
}

absl::Status CheckWarm(const WarmThroughput& warm) {
  return ValidateRateChange(
      {.warm_read_units = warm.read_units, .warm_write_units = warm.write_units});
}

absl::Status CheckKeyNames(std::span<const item::KeyAttribute> key) {
  Constraints constraints;
  std::set<std::string_view> names;
  for (size_t i = 0; i < key.size(); ++i) {
    constraints.CheckLength(fmt::format("keySchema.{}.member.attributeName", i + 1), key[i].name, 1,
                            kMaxKeyNameBytes);
    names.insert(key[i].name);
  }
  RETURN_IF_ERROR(constraints.status());
  if (names.size() == key.size()) return absl::OkStatus();
  if (key.size() > 2)
    return Invalid("The KeySchema contains multiple key attributes with the same name");
  return Invalid("Both the Hash Key and the Range Key element in the KeySchema have the same name");
}

absl::Status CheckIndexKey(const item::IndexSchema& schema) {
  if (schema.partition.empty()) {
    return Invalid("Invalid KeySchema: The first KeySchemaElement is not a HASH key type");
  }
  if (schema.partition.size() > kMaxKeyParts || schema.sort.size() > kMaxKeyParts) {
    return InvalidParameter("The KeySchema exceeds the maximum allowed number of {} key attributes",
                            schema.partition.size() > kMaxKeyParts ? "HASH" : "RANGE");
  }
  std::vector<item::KeyAttribute> key = schema.partition;
  key.insert(key.end(), schema.sort.begin(), schema.sort.end());
  return CheckKeyNames(key);
}

absl::Status CheckProjection(const item::IndexSchema& schema) {
  const std::vector<std::string>& names = schema.non_key_attributes;
  if (schema.projection != item::ProjectionType::kInclude) {
    if (names.empty()) return absl::OkStatus();
    return InvalidParameter("ProjectionType is {}, but NonKeyAttributes is specified",
                            schema.projection == item::ProjectionType::kAll ? "ALL" : "KEYS_ONLY");
  }
  if (names.empty()) {
    return InvalidParameter("ProjectionType is INCLUDE, but NonKeyAttributes is not specified");
  }
  Constraints constraints;
  if (names.size() > kMaxNonKeyAttributes) {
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

absl::Status CheckLocalIndex(const item::KeySchema& table, const IndexDefinition& index) {
  RETURN_IF_ERROR(ValidateIndexName(index.name));
  RETURN_IF_ERROR(ValidateRoomForLocalIndex(table));
  const item::IndexSchema& schema = index.schema;
  RETURN_IF_ERROR(CheckIndexKey(schema));
  if (schema.partition.size() > 1 || schema.sort.size() > 1) {
    return InvalidParameter("A LocalSecondaryIndex has one hash key and one range key: {}",
                            index.name);
  }
  if (schema.sort.empty()) {
    return InvalidParameter("Index KeySchema does not have a range key for index: {}", index.name);
  }
  if (schema.partition[0].name != table.partition.name) {
    return InvalidParameter(
        "Index KeySchema does not have the same leading hash key as table KeySchema for index: {}. "
        "index hash key: {}, table hash key: {}",
        index.name, schema.partition[0].name, table.partition.name);
  }
  if (index.throughput.read_units != 0 || index.throughput.write_units != 0 ||
      index.warm_throughput.read_units != 0 || index.warm_throughput.write_units != 0) {
    return InvalidParameter("A LocalSecondaryIndex has no throughput of its own: {}", index.name);
  }
  return CheckProjection(schema);
}

absl::Status CheckIndexMode(const Throughput& table, const IndexDefinition& index) {
  if (index.throughput.provisioned == table.provisioned) return absl::OkStatus();
  if (table.provisioned) {
    return InvalidParameter("ProvisionedThroughput is not specified for index: {}", index.name);
  }
  return InvalidParameter(
      "ProvisionedThroughput should not be specified for index: {} when BillingMode is "
      "PAY_PER_REQUEST",
      index.name);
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

bool ChangesNoRate(const RateChange& rates) {
  return !rates.read_units && !rates.write_units && !rates.max_read_units &&
         !rates.max_write_units && !rates.warm_read_units && !rates.warm_write_units;
}

}  // namespace

absl::Status ValidateDefinition(const TableDefinition& table) {
  RETURN_IF_ERROR(ValidateTableName(table.name));
  RETURN_IF_ERROR(ValidateThroughput(table.throughput));
  RETURN_IF_ERROR(CheckWarm(table.warm_throughput));
  std::vector<item::KeyAttribute> key = {table.key_schema.partition};
  if (table.key_schema.sort) key.push_back(*table.key_schema.sort);
  RETURN_IF_ERROR(CheckKeyNames(key));

  TableDefinition so_far{.key_schema = table.key_schema, .throughput = table.throughput};
  for (const IndexDefinition& index : table.indexes) {
    RETURN_IF_ERROR(ValidateNextIndex(so_far, index));
    so_far.indexes.push_back(index);
  }
  return ValidateTags(table.tags);
}

absl::Status ValidateThroughput(const Throughput& throughput) {
  if (throughput.provisioned) {
    return ValidateRateChange(
        {.read_units = throughput.read_units, .write_units = throughput.write_units});
  }
  return ValidateRateChange(
      {.max_read_units = throughput.read_units, .max_write_units = throughput.write_units});
}

absl::Status ValidateRateChange(const RateChange& change) {
  RETURN_IF_ERROR(CheckUnits("ReadCapacityUnits", change.read_units));
  RETURN_IF_ERROR(CheckUnits("WriteCapacityUnits", change.write_units));
  RETURN_IF_ERROR(CheckUnits("MaxReadRequestUnits", change.max_read_units));
  RETURN_IF_ERROR(CheckUnits("MaxWriteRequestUnits", change.max_write_units));
  RETURN_IF_ERROR(CheckUnits("ReadUnitsPerSecond", change.warm_read_units));
  RETURN_IF_ERROR(CheckUnits("WriteUnitsPerSecond", change.warm_write_units));
  Constraints constraints;
  constraints.CheckRange("provisionedThroughput.writeCapacityUnits", change.write_units, 1);
  constraints.CheckRange("provisionedThroughput.readCapacityUnits", change.read_units, 1);
  return constraints.status();
}

absl::Status ValidateIndexName(std::string_view name) {
  Constraints constraints;
  constraints.CheckTableName("indexName", name);
  return constraints.status();
}

absl::Status ValidateGlobalIndex(const IndexDefinition& index) {
  RETURN_IF_ERROR(ValidateIndexName(index.name));
  if (!index.global) {
    return InvalidParameter("A LocalSecondaryIndex can only be made with its table: {}",
                            index.name);
  }
  RETURN_IF_ERROR(CheckIndexKey(index.schema));
  RETURN_IF_ERROR(CheckProjection(index.schema));
  RETURN_IF_ERROR(ValidateThroughput(index.throughput));
  return CheckWarm(index.warm_throughput);
}

absl::Status ValidateRoomForLocalIndex(const item::KeySchema& table) {
  if (table.sort) return absl::OkStatus();
  return InvalidParameter(
      "Table KeySchema does not have a range key, which is required when specifying a "
      "LocalSecondaryIndex");
}

absl::Status ValidateNextIndex(const TableDefinition& table, const IndexDefinition& index) {
  if (index.global) {
    RETURN_IF_ERROR(ValidateGlobalIndex(index));
    RETURN_IF_ERROR(CheckIndexMode(table.throughput, index));
  } else {
    RETURN_IF_ERROR(CheckLocalIndex(table.key_schema, index));
  }
  if (std::ranges::count(table.indexes, index.name, &IndexDefinition::name) != 0) {
    return InvalidParameter("Duplicate index name: {}", index.name);
  }
  const size_t alike = std::ranges::count(table.indexes, index.global, &IndexDefinition::global);
  if (index.global && alike >= cluster::kMaxGlobalIndexes) {
    return InvalidParameter("GlobalSecondaryIndex count exceeds the per-table limit of {}",
                            cluster::kMaxGlobalIndexes);
  }
  if (!index.global && alike >= cluster::kMaxLocalIndexes) {
    return InvalidParameter("Number of LocalSecondaryIndexes exceeds per-table limit of {}",
                            cluster::kMaxLocalIndexes);
  }
  return absl::OkStatus();
}

absl::Status ValidateIndexUpdates(const UpdateTableRequest& request) {
  std::vector<std::string_view> names;
  for (const IndexDefinition& index : request.add_indexes) {
    RETURN_IF_ERROR(ValidateGlobalIndex(index));
    names.emplace_back(index.name);
  }
  names.insert(names.end(), request.remove_indexes.begin(), request.remove_indexes.end());
  for (const IndexRateChange& index : request.index_rates) names.emplace_back(index.index_name);

  std::set<std::string_view> seen;
  for (const std::string_view name : names) {
    RETURN_IF_ERROR(ValidateIndexName(name));
    if (seen.insert(name).second) continue;
    return InvalidParameter(
        "Only one global secondary index update per index is allowed simultaneously. Index: {}",
        name);
  }
  if (names.size() > cluster::kMaxGlobalIndexes) {
    return InvalidParameter("GlobalSecondaryIndex count exceeds the per-table limit of {}",
                            cluster::kMaxGlobalIndexes);
  }
  for (const IndexRateChange& index : request.index_rates) {
    RETURN_IF_ERROR(ValidateRateChange(index.rates));
    if (!ChangesNoRate(index.rates)) continue;
    return InvalidParameter(
        "One of ProvisionedThroughput, OnDemandThroughput or WarmThroughput must be specified for "
        "index: {}",
        index.index_name);
  }
  return absl::OkStatus();
}

bool ChangesNothing(const UpdateTableRequest& request) {
  return !request.provisioned && ChangesNoRate(request.rates) && request.add_indexes.empty() &&
         request.remove_indexes.empty() && request.index_rates.empty() &&
         !request.deletion_protection && !request.infrequent_access && request.add_tags.empty() &&
         request.remove_tags.empty() && !request.enable_stream && !request.disable_stream;
}

absl::Status ValidateTags(const Tags& tags) {
  for (const auto& [key, value] : tags) {
    RETURN_IF_ERROR(CheckTagKey(key));
    if (item::Utf16Length(value) > kMaxTagValueLength || !std::ranges::all_of(value, FitsTag)) {
      return Invalid("The Tag Value provided is invalid, Value: {}", item::Excerpt(value));
    }
  }
  return CheckTagCount(tags.size());
}

absl::Status ValidateTagKeys(std::span<const std::string> keys) {
  for (const std::string& key : keys) RETURN_IF_ERROR(CheckTagKey(key));
  return CheckTagCount(keys.size());
}

}  // namespace roundel::router
