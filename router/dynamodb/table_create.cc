#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "router/dynamodb/stream_parameters.h"
#include "router/dynamodb/table_description.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_operations.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::dynamodb {
namespace {

using cluster::InvalidParameter;

// The parameters of CreateTable that make sense only together.
struct TableParameters {
  AttributeDefinitions attributes;
  bool provisioned = true;
  RateChange rates;
  std::vector<KeyElement> key;
  IndexList global_indexes;
  IndexList local_indexes;
};

TableParameters ReadTableParameters(const Field& input) {
  return {.attributes = ReadAttributeDefinitions(input["AttributeDefinitions"].Required()),
          .provisioned = ReadBillingMode(input["BillingMode"]).value_or(true),
          .rates = ReadRates(input, "table"),
          .key = ReadKeySchema(input["KeySchema"], /*global=*/false),
          .global_indexes = ReadIndexList(input["GlobalSecondaryIndexes"], /*global=*/true),
          .local_indexes = ReadIndexList(input["LocalSecondaryIndexes"], /*global=*/false)};
}

absl::Status ResolveRates(const TableParameters& given, TableDefinition& table) {
  if (given.provisioned && !given.rates.read_units) {
    return InvalidParameter(
        "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is "
        "PROVISIONED");
  }
  if (!given.provisioned && given.rates.read_units) return cluster::ProvisionOnDemand();
  ASSIGN_OR_RETURN(table.throughput, ThroughputOf(given.rates));
  table.warm_throughput = WarmThroughputOf(given.rates);
  return ValidateThroughput(table.throughput);
}

absl::Status ResolveIndexes(const IndexList& indexes, bool global,
                            const AttributeDefinitions& attributes, TableDefinition& table) {
  if (!indexes) return absl::OkStatus();
  if (indexes->empty()) {
    return InvalidParameter("List of {}SecondaryIndexes is empty", global ? "Global" : "Local");
  }
  if (!global) RETURN_IF_ERROR(ValidateRoomForLocalIndex(table.key_schema));
  for (const IndexParameters& given : *indexes) {
    ASSIGN_OR_RETURN(IndexDefinition index, ResolveIndex(given, attributes));
    RETURN_IF_ERROR(ValidateNextIndex(table, index));
    table.indexes.push_back(std::move(index));
  }
  return absl::OkStatus();
}

absl::Status CheckAllUsed(const AttributeDefinitions& attributes, const TableDefinition& table) {
  AttributeDefinitions used = attributes;
  std::erase_if(used, [&](const item::KeyAttribute& attribute) {
    return !table.key_schema.Has(attribute.name) &&
           std::ranges::none_of(table.indexes, [&](const IndexDefinition& index) {
             return index.schema.Has(attribute.name);
           });
  });
  if (used.size() == attributes.size()) return absl::OkStatus();
  return InvalidParameter(
      "Some AttributeDefinitions are not used. AttributeDefinitions: {}, keys used: {}",
      ListOfNames(attributes), ListOfNames(used));
}

absl::Status ResolveTable(const TableParameters& given, TableDefinition& table) {
  RETURN_IF_ERROR(ResolveRates(given, table));
  ASSIGN_OR_RETURN(table.key_schema, ResolveTableKey(given.key, given.attributes));
  if (!given.local_indexes && !given.global_indexes &&
      given.key.size() != given.attributes.size()) {
    return InvalidParameter(
        "Number of attributes in KeySchema does not exactly match number of attributes defined in "
        "AttributeDefinitions");
  }
  RETURN_IF_ERROR(ResolveIndexes(given.local_indexes, /*global=*/false, given.attributes, table));
  RETURN_IF_ERROR(ResolveIndexes(given.global_indexes, /*global=*/true, given.attributes, table));
  RETURN_IF_ERROR(CheckDistinct(given.attributes));
  return CheckAllUsed(given.attributes, table);
}

void ReadTable(const Field& input, TableDefinition& table) {
  input.Refuse(ResolveTable(ReadTableParameters(input), table));
  table.deletion_protection = input["DeletionProtectionEnabled"].Boolean().value_or(false);
  table.infrequent_access = ReadInfrequentAccess(input).value_or(false);
  table.tags = ReadTags(input["Tags"]);
}

}  // namespace

Work CreateTable(const Field& input, Call call) {
  CreateTableRequest request{.table = {.name = SubjectTable(input)},
                             .request_id = std::string(call.request_id)};
  if (input["TableName"]) {
    request.table.stream_view = ReadStreamSpecification(input["StreamSpecification"]);
    RefuseAbsentFeatures(input);
    input["ResourcePolicy"].Unsupported();
    input["GlobalTableSourceArn"].Unsupported();
    if (const Field vectors = input["VectorIndexes"]; !vectors.List().empty())
      vectors.Unsupported();
    ReadTable(input, request.table);
  }
  return Execute(call, std::move(request), WriteChangedTable);
}

}  // namespace roundel::router::dynamodb
