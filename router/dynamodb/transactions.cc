// TransactGetItems and TransactWriteItems.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/status.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"
#include "router/ops/transactions/transact_write_items.h"

namespace roundel::router::dynamodb {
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

// AWS reports the first action with a fault of any kind. Values are refused here and expressions
// by the router, so after a refusal the router's checks are tried on what came before it.
class ActionReader {
 public:
  static std::vector<TransactWrite> ReadAll(const Field& input, Report& report) {
    ActionReader reader(report);
    for (const Field& item : ReadTransactItems(input)) reader.ReadItem(item);
    if (!input.IsRefused()) return std::move(reader.writes_);
    absl::Status earlier;
    for (size_t i = 0; i < reader.sound_ && earlier.ok(); ++i) {
      earlier = PrepareAction(reader.writes_[i]).status();
    }
    input.RefuseInstead(std::move(earlier));
    return {};
  }

 private:
  explicit ActionReader(Report& report) : report_(report) {}

  // Reads a structure that has one member for each kind of write.
  void ReadItem(const Field& input) {
    const size_t before = writes_.size();
    for (const auto& [name, kind] : kWriteKinds) {
      if (const Field write = input[name]) ReadWrite(kind, write);
    }
    if (writes_.size() != before + 1) {
      sound_ = std::min(sound_, before);
      input.Refuse(Invalid("TransactItems can only contain one of Check, Put, Update or Delete"));
    }
  }

  // An item's faults come before those of its expressions, and a key's after.
  void ReadWrite(TransactWrite::Kind kind, const Field& input) {
    TransactWrite& write = writes_.emplace_back();
    write.kind = kind;
    write.table_name = report_.ReadTable(input["TableName"]);
    if (kind == TransactWrite::Kind::kUpdate) {
      CheckStyle(input, {"UpdateExpression", "ConditionExpression"});
      write.update_expression = input["UpdateExpression"].Required().OwnedString();
    } else {
      CheckStyle(input, {"ConditionExpression"});
    }
    const bool put = kind == TransactWrite::Kind::kPut;
    const Field subject = input[put ? "Item" : "Key"].Required();
    if (put) write.item = ReadItemToPut(subject);
    const Field condition = input["ConditionExpression"];
    if (kind == TransactWrite::Kind::kConditionCheck) condition.Required();
    write.condition_expression = condition.OwnedString();
    write.substitutions = ReadSubstitutions(input);
    write.return_item_on_condition_failure = WantsItemOnFailure(input);
    if (!input.IsRefused()) sound_ = writes_.size();
    if (!put) write.item = subject.Item();
  }

  // Its names are checked before its values.
  static item::Item ReadItemToPut(const Field& input) {
    const bool was_sound = !input.IsRefused();
    item::Item item = input.Item();
    if (was_sound && item.Find("") != nullptr) input.RefuseInstead(Invalid("Empty attribute name"));
    return item;
  }

  Report& report_;
  std::vector<TransactWrite> writes_;
  // How many of them were read before any refusal, not counting one of the last one's key.
  size_t sound_ = 0;
};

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
    for (const std::optional<item::EncodedItem>& item : found.items) {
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
  request.client_request_token =
      call.ChooseToken(input["ClientRequestToken"].Length(1, kMaxClientTokenLength).String());
  request.writes = ActionReader::ReadAll(input, report);
  report.ReadCapacityOption(input);
  report.ReadCollectionOption(input);
  auto encode = [report = std::move(report)](Writer& out, const TransactWriteItemsResponse& done) {
    report.Write(out, done.consumed, done.replayed ? Report::Units::kRead : Report::Units::kWrite);
    if (!done.collections.empty()) report.Write(out, done.collections);
  };
  return Execute(call, std::move(request), std::move(encode));
}

}  // namespace roundel::router::dynamodb
