#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "router/dynamodb/stream_parameters.h"
#include "router/dynamodb/table_description.h"
#include "router/dynamodb/table_keys.h"
#include "router/dynamodb/table_operations.h"
#include "router/dynamodb/table_parameters.h"
#include "router/errors.h"
#include "router/ops/tables/inspect_table.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::dynamodb {
namespace {

using cluster::InvalidParameter;

std::string IndexNameOf(const Field& action) {
  return action["IndexName"].Required().IndexName().value_or("");
}

// A new index's keys must be defined in this request, even those that the table has already.
absl::Status AddIndex(const IndexParameters& given, const AttributeDefinitions& attributes,
                      UpdateTableRequest& request) {
  if (attributes.empty()) {
    return InvalidParameter("AttributeDefinitions is not specified for index: {}", given.name);
  }
  RETURN_IF_ERROR(CheckDistinct(attributes));
  ASSIGN_OR_RETURN(IndexDefinition index, ResolveIndex(given, attributes));
  request.add_indexes.push_back(std::move(index));
  return absl::OkStatus();
}

void ReadIndexUpdate(const Field& update, const AttributeDefinitions& attributes,
                     UpdateTableRequest& request) {
  const Field change = update["Update"];
  const Field create = update["Create"];
  const Field remove = update["Delete"];
  if (change) {
    std::string name = IndexNameOf(change);
    const RateChange rates = ReadRates(change, "index " + item::Excerpt(name));
    request.index_rates.push_back({std::move(name), rates});
  }
  if (create) update.Refuse(AddIndex(ReadIndex(create, /*global=*/true), attributes, request));
  if (remove) request.remove_indexes.push_back(IndexNameOf(remove));
  if ((change && create) || (change && remove) || (create && remove)) {
    update.Refuse(InvalidParameter(
        "Only one global secondary index action is allowed per GlobalSecondaryIndexUpdate object"));
  } else if (!change && !create && !remove) {
    update.Refuse(InvalidParameter(
        "One of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create, "
        "GlobalSecondaryIndexUpdate.Delete must not be null"));
  }
}

absl::Status CheckBillingChange(const UpdateTableRequest& request) {
  if (!request.provisioned || *request.provisioned == request.rates.read_units.has_value()) {
    return absl::OkStatus();
  }
  return *request.provisioned ? cluster::NoProvision() : cluster::ProvisionOnDemand();
}

// Roundel could do more at once, but a program that came to rely on it would fail on AWS.
absl::Status CheckOneIndexAtOnce(const UpdateTableRequest& request) {
  if (request.add_indexes.size() + request.remove_indexes.size() <= 1) return absl::OkStatus();
  RETURN_IF_ERROR(ValidateIndexUpdates(request));
  wire::Reply refusal;
  refusal.set_outcome(wire::LIMIT_EXCEEDED);
  refusal.set_message(
      "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per "
      "table");
  return StatusOf(refusal, wire::Table());
}

void ReadChanges(const Field& input, UpdateTableRequest& request) {
  const AttributeDefinitions attributes = ReadAttributeDefinitions(input["AttributeDefinitions"]);
  request.provisioned = ReadBillingMode(input["BillingMode"]);
  request.rates = ReadRates(input, "table");
  input.Refuse(CheckBillingChange(request));
  for (const Field& update : input["GlobalSecondaryIndexUpdates"].List()) {
    ReadIndexUpdate(update, attributes, request);
  }
  input.Refuse(CheckOneIndexAtOnce(request));
  request.deletion_protection = input["DeletionProtectionEnabled"].Boolean();
  request.infrequent_access = ReadInfrequentAccess(input);
}

void RefuseAbsentUpdates(const Field& input) {
  input["MultiRegionConsistency"].Unsupported();
  for (const char* name : {"ReplicaUpdates", "GlobalTableWitnessUpdates", "VectorIndexUpdates"}) {
    if (const Field updates = input[name]; !updates.List().empty()) updates.Unsupported();
  }
}

}  // namespace

Work UpdateTable(const Field& input, Call call) {
  UpdateTableRequest request{.table_name = SubjectTable(input),
                             .request_id = std::string(call.request_id)};
  if (input["TableName"]) {
    const Field stream = input["StreamSpecification"];
    request.enable_stream = ReadStreamSpecification(stream);
    request.disable_stream = stream && !request.enable_stream;
    const bool turns_off = RefuseAbsentFeatures(input);
    RefuseAbsentUpdates(input);
    ReadChanges(input, request);
    if (turns_off && ChangesNothing(request)) {
      return Execute(call, InspectTableRequest{.table_name = request.table_name},
                     WriteChangedTable);
    }
  }
  const auto encode = [asked = request.rates](Writer& out, const TableDescription& table) {
    WriteTable(out.Key("TableDescription"), table, asked);
  };
  return Execute(call, std::move(request), encode);
}

}  // namespace roundel::router::dynamodb
