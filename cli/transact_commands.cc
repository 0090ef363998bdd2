#include <string>
#include <utility>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

constexpr size_t kMaxActions = 100;

struct TransactFlags {
  std::vector<std::string> actions;
  std::string request_id;
  bool return_on_failure = false;
  bool consumed = false;
  Remote remote;
};

absl::Status TakeString(const v1::Value& value, std::string& target) {
  if (!value.has_s()) return Invalid("it takes a string");
  target = value.s();
  return absl::OkStatus();
}

absl::Status TakeObject(const v1::Value& value, v1::Item& target) {
  if (!value.has_m()) return Invalid("it takes an object");
  target = value.m();
  return absl::OkStatus();
}

absl::Status TakeNames(const v1::Value& value,
                       google::protobuf::Map<std::string, std::string>& target) {
  v1::Item names;
  RETURN_IF_ERROR(TakeObject(value, names));
  for (const auto& [placeholder, name] : names.attributes()) {
    RETURN_IF_ERROR(WithContext(TakeString(name, target[placeholder]), placeholder));
  }
  return absl::OkStatus();
}

absl::Status TakeMember(const std::string& name, const v1::Value& value, v1::TransactWrite& write) {
  if (name == "table") return TakeString(value, *write.mutable_table_name());
  if (name == "expression") return TakeString(value, *write.mutable_update_expression());
  if (name == "condition") return TakeString(value, *write.mutable_condition_expression());
  if (name == "names") return TakeNames(value, *write.mutable_expression_attribute_names());
  if (name == "values") {
    v1::Item values;
    RETURN_IF_ERROR(TakeObject(value, values));
    *write.mutable_expression_attribute_values() = values.attributes();
    return absl::OkStatus();
  }
  if (write.action_case() == v1::TransactWrite::ACTION_NOT_SET) {
    if (name == "put") return TakeObject(value, *write.mutable_put_item());
    if (name == "update") return TakeObject(value, *write.mutable_update_key());
    if (name == "delete") return TakeObject(value, *write.mutable_delete_key());
    if (name == "check") return TakeObject(value, *write.mutable_check_key());
  }
  return Invalid(
      "an action has table, one of put, update, delete and check, and perhaps expression, "
      "condition, names and values");
}

absl::Status TakeMember(const std::string& name, const v1::Value& value, v1::TransactGet& get) {
  if (name == "table") return TakeString(value, *get.mutable_table_name());
  if (name == "key") return TakeObject(value, *get.mutable_key());
  if (name == "projection") return TakeString(value, *get.mutable_projection_expression());
  if (name == "names") return TakeNames(value, *get.mutable_expression_attribute_names());
  return Invalid("a get has table and key, and perhaps projection and names");
}

template <typename Action>
absl::Status ReadActions(const TransactFlags& flags,
                         google::protobuf::RepeatedPtrField<Action>& actions) {
  const auto add = [&actions](const v1::Item& object, uint64_t /*index*/) {
    if (actions.size() == kMaxActions) return Invalid("the limit is {} actions", kMaxActions);
    Action& action = *actions.Add();
    for (const auto& [name, value] : object.attributes()) {
      RETURN_IF_ERROR(WithContext(TakeMember(name, value, action), transfer::JsonString(name)));
    }
    return absl::OkStatus();
  };
  if (flags.actions.empty()) return ForEachItem("-", add, transfer::EnvelopeFromJson);
  for (size_t i = 0; i < flags.actions.size(); ++i) {
    RETURN_IF_ERROR(WithContext(ForEachItem(flags.actions[i], add, transfer::EnvelopeFromJson),
                                fmt::format("action {}", i + 1)));
  }
  return absl::OkStatus();
}

// Says which actions stood in the way, and prints the items that came back with them.
absl::Status ExplainCancellation(const absl::Status& status) {
  const v1::ErrorDetail detail = client::DetailOf(status);
  for (int i = 0; i < detail.cancellation_reasons_size(); ++i) {
    const v1::CancellationReason& reason = detail.cancellation_reasons(i);
    if (!reason.message().empty()) PrintNote(fmt::format("action {}: {}", i + 1, reason.message()));
    if (reason.has_item()) PrintLine(transfer::ItemToJson(reason.item()));
    if (reason.item_omitted()) PrintNote("the item is too large to come with an error; get it");
  }
  return Explain(status);
}

absl::Status RunTransactWrite(const TransactFlags& flags) {
  v1::TransactWriteItemsRequest request;
  request.set_request_id(flags.request_id);
  RETURN_IF_ERROR(ReadActions(flags, *request.mutable_writes()));
  for (v1::TransactWrite& write : *request.mutable_writes()) {
    write.set_return_item_on_condition_failure(flags.return_on_failure);
  }
  const auto response = flags.remote.Connect().TransactWriteItems(std::move(request));
  if (!response.ok()) return ExplainCancellation(response.status());
  if (response->replayed()) PrintNote("this transaction had been committed already");
  CostReport cost(flags.consumed, response->replayed() ? "read" : "write");
  for (const v1::ConsumedCapacity& table : response->consumed_capacity()) cost.Add(table);
  return absl::OkStatus();
}

absl::Status RunTransactGet(const TransactFlags& flags) {
  v1::TransactGetItemsRequest request;
  RETURN_IF_ERROR(ReadActions(flags, *request.mutable_gets()));
  const auto response = flags.remote.Connect().TransactGetItems(std::move(request));
  if (!response.ok()) return ExplainCancellation(response.status());
  for (const v1::TransactGetResult& result : response->results()) {
    PrintLine(result.has_item() ? transfer::ItemToJson(result.item()) : "null");
  }
  CostReport cost(flags.consumed, "read");
  for (const v1::ConsumedCapacity& table : response->consumed_capacity()) cost.Add(table);
  return absl::OkStatus();
}

void DeclareTransaction(Command& command, TransactFlags& flags) {
  command.Repeatable("ACTION", Text(""), flags.actions,
                     "JSON objects (default: those on standard input)");
  command.Switch("--consumed", flags.consumed,
                 "Print the units and bytes consumed to standard error");
  DeclareRemote(command, flags.remote);
}

void DeclareTransactWrite(Command& transact) {
  Command& command = transact.Subcommand("write", "Make all of the writes, or none", R"json(
  roundel transact write \
      '{"table": "users", "put": {"id": 8}, "condition": "attribute_not_exists(id)"}' \
      '{"table": "users", "delete": {"id": 7}}' \
      '{"table": "teams", "check": {"id": 1}, "condition": "attribute_exists(id)"}' \
      '{"table": "stats", "update": {"id": 1}, "expression": "ADD n :n", "values": {":n": 1}}')json");
  TransactFlags& flags = command.Runs(RunTransactWrite);
  command.Flag("--request-id", Text("ID"), flags.request_id,
               "Take effect once if repeated within ten minutes");
  command.Switch("--return-on-failure", flags.return_on_failure,
                 "Print the items that failed their conditions");
  DeclareTransaction(command, flags);
}

void DeclareTransactGet(Command& transact) {
  Command& command = transact.Subcommand("get", "Print items as they were at one moment", R"(
  roundel transact get '{"table": "users", "key": {"id": 8}}' \
      '{"table": "stats", "key": {"id": 1}, "projection": "n"}')");
  DeclareTransaction(command, command.Runs(RunTransactGet));
}

}  // namespace

void DeclareTransactCommands(Command& root) {
  Command& transact = root.Subcommand("transact", "Write or read up to 100 items atomically");
  DeclareTransactWrite(transact);
  DeclareTransactGet(transact);
}

}  // namespace roundel::cli
