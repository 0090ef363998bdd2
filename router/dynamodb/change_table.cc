// CreateTable, UpdateTable, DeleteTable and UpdateTimeToLive.
#include "router/dynamodb/change_table.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "router/dynamodb/combined_changes.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_parameters.h"
#include "router/errors.h"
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
  std::vector<IndexParameters> vector_indexes;
};

// AWS also takes BillingMode under a name that its model lacks.
std::optional<bool> ReadProvisioned(const Field& input) {
  const std::optional<bool> billing = ReadBillingMode(input["BillingMode"]);
  const std::optional<bool> alias = ReadBillingMode(input["TableThroughputMode"]);
  return billing ? billing : alias;
}

TableParameters ReadTableParameters(const Field& input) {
  return {.attributes = ReadAttributeDefinitions(input["AttributeDefinitions"].Required()),
          .provisioned = ReadProvisioned(input).value_or(true),
          .rates = ReadRates(input, "table"),
          .key = ReadKeySchema(input["KeySchema"], /*global=*/false),
          .global_indexes = ReadIndexList(input["GlobalSecondaryIndexes"], /*global=*/true),
          .local_indexes = ReadIndexList(input["LocalSecondaryIndexes"], /*global=*/false),
          .vector_indexes =
              ReadVectorIndexList(input["VectorIndexes"]).value_or(std::vector<IndexParameters>())};
}

absl::Status ResolveRates(const TableParameters& given, wire::Table& table) {
  if (given.provisioned && !given.rates.has_read_units()) {
    return InvalidParameter(
        "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is "
        "PROVISIONED");
  }
  if (!given.provisioned && given.rates.has_read_units()) return cluster::ProvisionOnDemand();
  ASSIGN_OR_RETURN(*table.mutable_throughput(), ThroughputOf(given.rates));
  *table.mutable_warm_throughput() = WarmThroughputOf(given.rates);
  return ValidateThroughput(table.throughput());
}

absl::Status AddNewIndexes(const std::vector<IndexParameters>& indexes,
                           const AttributeDefinitions& attributes, wire::Table& table) {
  for (const IndexParameters& given : indexes) {
    ASSIGN_OR_RETURN(wire::Index index, ResolveIndex(given, attributes));
    RETURN_IF_ERROR(ValidateNextIndex(table, index));
    *table.add_indexes() = std::move(index);
    RETURN_IF_ERROR(cluster::ValidateVectorIndexes(table));
  }
  return absl::OkStatus();
}

absl::Status ResolveIndexes(const IndexList& indexes, bool global,
                            const AttributeDefinitions& attributes, wire::Table& table) {
  if (!indexes) return absl::OkStatus();
  if (indexes->empty()) {
    return InvalidParameter("List of {}SecondaryIndexes is empty", global ? "Global" : "Local");
  }
  if (!global) RETURN_IF_ERROR(ValidateRoomForLocalIndex(table));
  return AddNewIndexes(*indexes, attributes, table);
}

absl::Status CheckAllUsed(const AttributeDefinitions& attributes, const wire::Table& table) {
  const cluster::Table parsed(table);
  AttributeDefinitions used = attributes;
  std::erase_if(used, [&](const wire::KeyAttribute& attribute) {
    return !parsed.schema.Has(attribute.name()) &&
           std::ranges::none_of(parsed.indexes, [&](const cluster::Index& index) {
             return index.schema.Has(attribute.name());
           });
  });
  if (used.size() == attributes.size()) return absl::OkStatus();
  return InvalidParameter(
      "Some AttributeDefinitions are not used. AttributeDefinitions: {}, keys used: {}",
      ListOfNames(attributes), ListOfNames(used));
}

absl::Status ResolveTable(const TableParameters& given, wire::Table& table) {
  RETURN_IF_ERROR(ResolveRates(given, table));
  RETURN_IF_ERROR(ResolveTableKey(given.key, given.attributes, table));
  if (!given.local_indexes && !given.global_indexes && given.vector_indexes.empty() &&
      given.key.size() != given.attributes.size()) {
    return InvalidParameter(
        "Number of attributes in KeySchema does not exactly match number of attributes defined in "
        "AttributeDefinitions");
  }
  RETURN_IF_ERROR(ResolveIndexes(given.local_indexes, /*global=*/false, given.attributes, table));
  RETURN_IF_ERROR(ResolveIndexes(given.global_indexes, /*global=*/true, given.attributes, table));
  RETURN_IF_ERROR(AddNewIndexes(given.vector_indexes, given.attributes, table));
  RETURN_IF_ERROR(CheckDistinct(given.attributes));
  return CheckAllUsed(given.attributes, table);
}

void ReadTable(const Field& input, wire::Table& table) {
  if (const auto view = ReadStreamSpecification(input["StreamSpecification"], /*new_table=*/true)) {
    table.add_streams()->set_view(*view);
  }
  const auto encryption = ReadSseSpecification(input["SSESpecification"]);
  if (encryption && encryption->ByteSizeLong() > 0) *table.mutable_encryption() = *encryption;
  RefuseAbsentFeatures(input);
  if (std::optional<std::string> policy = input["ResourcePolicy"].OwnedString()) {
    table.mutable_policy()->set_document(*std::move(policy));
  }
  input["GlobalTableSourceArn"].Unsupported();
  input.Refuse(ResolveTable(ReadTableParameters(input), table));
  table.set_deletion_protection(input["DeletionProtectionEnabled"].Boolean().value_or(false));
  table.set_infrequent_access(ReadInfrequentAccess(input).value_or(false));
  ReadTags(input["Tags"], *table.mutable_tags());
}

std::string IndexNameOf(const Field& action) {
  return action["IndexName"].Required().IndexName().value_or("");
}

// A new index's keys must be defined in this request, even those that the table has already.
absl::Status AddIndex(const IndexParameters& given,
                      const std::optional<AttributeDefinitions>& attributes, TableChange& request) {
  if (!attributes) {
    return InvalidParameter("AttributeDefinitions is not specified for index: {}", given.name);
  }
  if (attributes->empty()) return TooFewDefinitions();
  RETURN_IF_ERROR(CheckDistinct(*attributes));
  ASSIGN_OR_RETURN(*request.add_add_indexes(), ResolveIndex(given, *attributes));
  return absl::OkStatus();
}

void ReadIndexUpdate(const Field& update, const std::optional<AttributeDefinitions>& attributes,
                     TableChange& request) {
  const Field change = update["Update"];
  const Field create = update["Create"];
  const Field remove = update["Delete"];
  if (change) {
    TableChange::IndexRates& rates = *request.add_index_rates();
    rates.set_index(IndexNameOf(change));
    *rates.mutable_rates() = ReadRates(change, "index " + item::Excerpt(rates.index()));
  }
  if (create) update.Refuse(AddIndex(ReadIndex(create, /*global=*/true), attributes, request));
  if (remove) request.add_remove_indexes(IndexNameOf(remove));
  if (change && remove) update.Refuse(ValidateIndexUpdates(request));  // They may name one index.
  if ((change && create) || (change && remove) || (create && remove)) {
    update.Refuse(InvalidParameter(
        "Only one global secondary index action is allowed per GlobalSecondaryIndexUpdate object"));
  } else if (!change && !create && !remove) {
    update.Refuse(InvalidParameter(
        "One of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create, "
        "GlobalSecondaryIndexUpdate.Delete must not be null"));
  }
}

void ReadVectorIndexUpdate(const Field& update, const AttributeDefinitions& attributes,
                           TableChange& request) {
  const Field create = update["Create"];
  const Field remove = update["Delete"];
  if (create) {
    IndexParameters given = ReadVectorIndex(create);
    given.vector->set_phased(true);
    update.Refuse(CheckDistinct(attributes));
    absl::StatusOr<wire::Index> index = ResolveIndex(given, attributes);
    update.Refuse(index.status());
    if (index.ok()) *request.add_add_indexes() = *std::move(index);
  }
  if (remove) request.add_remove_indexes(IndexNameOf(remove));
  if (static_cast<bool>(create) == static_cast<bool>(remove)) {
    update.Refuse(InvalidParameter("A VectorIndexUpdate must have either Create or Delete"));
  }
}

absl::Status CheckBillingChange(const TableChange& change) {
  if (!change.has_provisioned() || change.provisioned() == change.rates().has_read_units()) {
    return absl::OkStatus();
  }
  return change.provisioned() ? cluster::NoProvision() : cluster::ProvisionOnDemand();
}

// Roundel could do more at once, but a program that came to rely on it would fail on AWS.
absl::Status CheckOneIndexAtOnce(const TableChange& change) {
  if (change.add_indexes_size() + change.remove_indexes_size() <= 1) return absl::OkStatus();
  RETURN_IF_ERROR(ValidateIndexUpdates(change));
  wire::Reply refusal;
  refusal.set_outcome(wire::LIMIT_EXCEEDED);
  refusal.set_message(std::string(cluster::kOneIndexAtOnce));
  return StatusOf(refusal, wire::Table());
}

void ReadChanges(const Field& input, TableChange& change) {
  std::optional<AttributeDefinitions> attributes;
  if (const Field list = input["AttributeDefinitions"]) attributes = ReadAttributeDefinitions(list);
  if (const auto mode = ReadProvisioned(input)) change.set_provisioned(*mode);
  *change.mutable_rates() = ReadRates(input, "table");
  input.Refuse(CheckBillingChange(change));
  for (const Field& update : input["GlobalSecondaryIndexUpdates"].List()) {
    ReadIndexUpdate(update, attributes, change);
  }
  for (const Field& update : input["VectorIndexUpdates"].List()) {
    ReadVectorIndexUpdate(update, attributes.value_or(AttributeDefinitions()), change);
  }
  input.Refuse(CheckOneIndexAtOnce(change));
  if (const auto protect = input["DeletionProtectionEnabled"].Boolean()) {
    change.set_deletion_protection(*protect);
  }
  if (const auto infrequent = ReadInfrequentAccess(input))
    change.set_infrequent_access(*infrequent);
  const Field stream = input["StreamSpecification"];
  if (const auto view = ReadStreamSpecification(stream, /*new_table=*/false))
    change.set_enable_stream(*view);
  change.set_disable_stream(stream && !change.has_enable_stream());
  if (const auto encryption = ReadSseSpecification(input["SSESpecification"]))
    *change.mutable_encryption() = *encryption;
  input.Refuse(CheckCombinedChanges(input));
}

void RefuseAbsentUpdates(const Field& input) {
  input["MultiRegionConsistency"].Unsupported();
  input["DisassociationProtectionEnabled"].Unsupported();
  for (const char* name : {"ReplicaUpdates", "GlobalTableWitnessUpdates"}) {
    if (const Field updates = input[name]; !updates.List().empty()) updates.Unsupported();
  }
}

}  // namespace

wire::Table ReadNewTable(const Field& input) {
  wire::Table table;
  table.set_name(ReadTableName(input));
  if (input["TableName"]) ReadTable(input, table);
  return table;
}

Work CreateTable(const Field& input, Call call) {
  CreateTableRequest request{.table = ReadNewTable(input),
                             .request_id = std::string(call.request_id)};
  return Execute(call, std::move(request), WriteChangedTable);
}

Work UpdateTable(const Field& input, Call call) {
  UpdateTableRequest request{.request_id = std::string(call.request_id)};
  TableChange& change = request.change;
  change.set_table(ReadTableName(input));
  if (input["TableName"]) {
    const bool turns_off = RefuseAbsentFeatures(input);
    RefuseAbsentUpdates(input);
    ReadChanges(input, change);
    if (turns_off && ChangesNothing(change)) {
      return Execute(call,
                     DescribeTableRequest{change.table(), DescribeTableRequest::Detail::kEntry},
                     [](Writer& out, const DescribeTableResponse& response) {
                       WriteChangedTable(out, response.table);
                     });
    }
  }
  const auto encode = [asked = change.rates()](Writer& out, const TableDescription& table) {
    WriteTable(out.Key("TableDescription"), table, asked);
  };
  return Execute(call, std::move(request), encode);
}

Work DeleteTable(const Field& input, Call call) {
  DeleteTableRequest request;
  request.set_table_name(ReadTableName(input));
  request.set_request_id(std::string(call.request_id));
  return Execute(call, std::move(request), [](Writer& out, TableDescription table) {
    // AWS leaves out the global indexes.
    auto& indexes = *table.entry.mutable_indexes();
    indexes.erase(std::ranges::remove_if(indexes, &wire::Index::global).begin(), indexes.end());
    WriteChangedTable(out, table);
  });
}

Work UpdateTimeToLive(const Field& input, Call call) {
  v1::UpdateTimeToLiveRequest request;
  request.set_table_name(ReadTableName(input));
  request.set_request_id(std::string(call.request_id));
  if (input["TableName"]) {
    const Field wanted = input["TimeToLiveSpecification"].Required();
    const Field name = wanted["AttributeName"].Required().Length(1, kMaxTimeToLiveAttributeLength);
    request.mutable_time_to_live()->set_enabled(
        wanted["Enabled"].Required().Boolean().value_or(false));
    request.mutable_time_to_live()->set_attribute_name(name.OwnedString().value_or(""));
  }
  return Execute(
      call, std::move(request), [](Writer& out, const v1::UpdateTimeToLiveResponse& response) {
        out.Key("TimeToLiveSpecification").BeginObject();
        out.Key("Enabled").Boolean(response.time_to_live().enabled());
        out.Key("AttributeName").String(response.time_to_live().attribute_name()).EndObject();
      });
}

}  // namespace roundel::router::dynamodb
