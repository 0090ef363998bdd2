// TransactGetItems and TransactWriteItems.
#include <array>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/json/item_operations.h"
#include "router/json/parameters.h"
#include "router/json/report.h"

namespace roundel::router::json {
namespace {

constexpr size_t kMaxTransactItems = 100;
constexpr size_t kMaxClientTokenLength = 36;

constexpr auto kWriteKinds = std::to_array<Choice<TransactWrite::Kind>>({
    {"ConditionCheck", TransactWrite::Kind::kConditionCheck},
    {"Put", TransactWrite::Kind::kPut},
    {"Delete", TransactWrite::Kind::kDelete},
    {"Update", TransactWrite::Kind::kUpdate},
});

std::vector<Field> ReadTransactItems(const Field& input) {
  return input["TransactItems"].Required().Length(1, kMaxTransactItems).List();
}

TransactGet ReadGet(const Field& input, Report& report) {
  CheckStyle(input, {"ProjectionExpression"});
  return {.table_name = report.ReadTable(input["TableName"]),
          .key = input["Key"].Required().Item(),
          .projection_expression = input["ProjectionExpression"].OwnedString(),
          .names = ReadNames(input)};
}

TransactWrite ReadWrite(TransactWrite::Kind kind, const Field& input, Report& report) {
  TransactWrite write{.kind = kind, .table_name = report.ReadTable(input["TableName"])};
  if (kind == TransactWrite::Kind::kUpdate) {
    CheckStyle(input, {"UpdateExpression", "ConditionExpression"});
    write.update_expression = input["UpdateExpression"].Required().OwnedString();
  } else {
    CheckStyle(input, {"ConditionExpression"});
  }
  write.item = input[kind == TransactWrite::Kind::kPut ? "Item" : "Key"].Required().Item();
  const Field condition = input["ConditionExpression"];
  if (kind == TransactWrite::Kind::kConditionCheck) condition.Required();
  write.condition_expression = condition.OwnedString();
  write.substitutions = ReadSubstitutions(input);
  write.return_item_on_condition_failure = WantsItemOnFailure(input);
  return write;
}

// Reads a structure that has one member for each kind of write.
void AddWrite(const Field& input, Report& report, std::vector<TransactWrite>& writes) {
  const size_t before = writes.size();
  for (const auto& [name, kind] : kWriteKinds) {
    if (const Field write = input[name]) writes.push_back(ReadWrite(kind, write, report));
  }
  if (writes.size() != before + 1) {
    input.Refuse(Invalid("TransactItems can only contain one of Check, Put, Update or Delete"));
  }
}

}  // namespace

Work TransactGetItems(const Field& input, Call call) {
  Report report;
  TransactGetItemsRequest request;
  for (const Field& item : ReadTransactItems(input)) {
    request.gets.push_back(ReadGet(item["Get"].Required(), report));
  }
  report.ReadCapacityOption(input);
  auto encode = [report = std::move(report)](Writer& out, const TransactGetItemsResponse& found) {
    out.Key("Responses").BeginArray();
    for (const std::optional<item::Item>& item : found.items) {
      out.BeginObject();
      // Unlike GetItem, this leaves out an item of which the projection leaves nothing.
      if (item && !item->empty()) out.Key("Item").Item(*item);
      out.EndObject();
    }
    out.EndArray();
    report.Write(out, found.consumed, Report::Units::kRead);
  };
  return Execute(call, std::move(request), std::move(encode));
}

Work TransactWriteItems(const Field& input, Call call) {
  Report report;
  TransactWriteItemsRequest request;
  request.client_request_token = input["ClientRequestToken"]
                                     .Length(1, kMaxClientTokenLength)
                                     .String()
                                     .value_or(call.request_id);
  for (const Field& item : ReadTransactItems(input)) AddWrite(item, report, request.writes);
  report.ReadCapacityOption(input);
  report.ReadCollectionOption(input);
  auto encode = [report = std::move(report)](Writer& out, const TransactWriteItemsResponse& done) {
    report.Write(out, done.consumed, done.replayed ? Report::Units::kRead : Report::Units::kWrite);
    report.Write(out, done.collections);
  };
  return Execute(call, std::move(request), std::move(encode));
}

}  // namespace roundel::router::json
