#include <string>
#include <utility>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct GetFlags : ReadFlags {
  std::string key;
};

struct WriteFlags : ItemFlags {
  // The item, or its key.
  std::string subject;
  std::string update;
  std::string condition;
  v1::ReturnValues returns = v1::RETURN_VALUES_NONE;
  bool return_on_failure = false;
  std::string request_id;
};

absl::Status RunGet(const GetFlags& flags) {
  client::Client client = flags.remote.Connect();
  CostReport cost(flags.consumed, "read");
  auto request = flags.NewRead<v1::GetItemRequest>();
  return ForEachItem(flags.key, [&](v1::Item key, uint64_t /*index*/) {
    *request.mutable_key() = std::move(key);
    ASSIGN_OR_RETURN(const v1::GetItemResponse response, Explain(client.GetItem(request)));
    cost.Add(response.consumed_capacity());
    if (response.has_item()) {
      PrintLine(transfer::ItemToJson(response.item()));
    } else {
      PrintNote("no item has the key " + transfer::ItemToJson(request.key()));
    }
    return OutputStatus();
  });
}

// Sends `request` once for each item or key of the input, which goes in its field `subject`.
template <typename Request, typename Response>
absl::Status WriteEach(const WriteFlags& flags, Request request, v1::Item* (Request::*subject)(),
                       absl::StatusOr<Response> (client::Client::*write)(Request)) {
  request.set_condition_expression(flags.condition);
  request.set_return_values(flags.returns);
  request.set_return_item_on_condition_failure(flags.return_on_failure);
  request.set_request_id(flags.request_id);

  client::Client client = flags.remote.Connect();
  CostReport cost(flags.consumed, "write");
  return ForEachItem(flags.subject, [&](v1::Item item, uint64_t index) {
    *(request.*subject)() = std::move(item);
    if (index > 0 && !flags.request_id.empty()) {
      request.set_request_id(fmt::format("{}#{}", flags.request_id, index));
    }
    const absl::StatusOr<Response> response = (client.*write)(request);
    if (!response.ok()) {
      const v1::ErrorDetail detail = client::DetailOf(response.status());
      cost.Add(detail.consumed_capacity());
      if (detail.has_item()) PrintLine(transfer::ItemToJson(detail.item()));
      if (detail.item_omitted()) PrintNote("the item is too large to come with an error; get it");
      return Explain(response.status());
    }
    cost.Add(response->consumed_capacity());
    if (response->has_attributes()) PrintLine(transfer::ItemToJson(response->attributes()));
    return OutputStatus();
  });
}

absl::Status RunPut(const WriteFlags& flags) {
  return WriteEach(flags, flags.NewRequest<v1::PutItemRequest>(), &v1::PutItemRequest::mutable_item,
                   &client::Client::PutItem);
}

absl::Status RunUpdate(const WriteFlags& flags) {
  auto request = flags.NewRequest<v1::UpdateItemRequest>();
  request.set_update_expression(flags.update);
  return WriteEach(flags, std::move(request), &v1::UpdateItemRequest::mutable_key,
                   &client::Client::UpdateItem);
}

absl::Status RunDelete(const WriteFlags& flags) {
  return WriteEach(flags, flags.NewRequest<v1::DeleteItemRequest>(),
                   &v1::DeleteItemRequest::mutable_key, &client::Client::DeleteItem);
}

void DeclareKey(Command& command, std::string& key, const Command::Presence& presence) {
  command.Flag("KEY", Text(""), key, "The key as JSON, or - for keys on standard input", presence);
}

void DeclareReturnOld(Command& command, WriteFlags& flags) {
  const auto choice = Choice<v1::ReturnValues>(
      "WHAT", {{"none", v1::RETURN_VALUES_NONE}, {"all-old", v1::RETURN_VALUES_ALL_OLD}});
  command.Flag("--return", choice, flags.returns, "Print none or all-old",
               Command::Default("none"));
}

void DeclareWriting(Command& command, WriteFlags& flags) {
  command.Flag("--condition", Text("EXPRESSION"), flags.condition, "Fail unless this holds");
  command.Switch("--return-on-failure", flags.return_on_failure,
                 "Print the item that failed the condition");
  command.Flag("--request-id", Text("ID"), flags.request_id,
               "Take effect once if repeated within two minutes");
  flags.DeclareValues(command);
  flags.DeclareCommon(command);
}

void DeclarePut(Command& root) {
  Command& command = root.Subcommand("put", "Create or replace items", R"(
  roundel put music '{"artist": "Nina Simone", "song": "Sinnerman", "plays": 0}'
  roundel put users '{"id": 7, "roles": {"$set": ["admin"]}, "salt": {"$binary": "3q0="}}'
  roundel put users '{"id": 7}' --condition 'attribute_not_exists(id)'
  roundel scan music --all | roundel put backup)");
  WriteFlags& flags = command.Runs(RunPut);
  flags.DeclareTable(command);
  command.Flag("ITEM", Text(""), flags.subject,
               "The item as JSON, or - for items on standard input", Command::Default("-"));
  DeclareReturnOld(command, flags);
  DeclareWriting(command, flags);
}

void DeclareGet(Command& root) {
  Command& command = root.Subcommand("get", "Print an item", R"(
  roundel get music '{"artist": "Nina Simone", "song": "Sinnerman"}'
  roundel get users '{"id": 7}' --consistent --projection 'salt, address.city')");
  GetFlags& flags = command.Runs(RunGet);
  flags.DeclareTable(command);
  DeclareKey(command, flags.key, Command::Default("-"));
  flags.DeclareReading(command);
}

void DeclareUpdate(Command& root) {
  Command& command = root.Subcommand("update", "Change an item, or create it", R"(
  roundel update counters '{"id": -1}' 'ADD n :one' --values '{":one": 1}'
  roundel update users '{"id": 7}' 'SET #n = :n REMOVE salt' \
      --names '{"#n": "name"}' --values '{":n": "Ada"}' --condition 'attribute_exists(id)')");
  WriteFlags& flags = command.Runs(RunUpdate);
  flags.DeclareTable(command);
  DeclareKey(command, flags.subject, Command::Required());
  command.Flag("EXPRESSION", Text(""), flags.update, "SET, REMOVE, ADD and DELETE clauses",
               Command::Required());
  const auto choice =
      Choice<v1::ReturnValues>("WHAT", {{"none", v1::RETURN_VALUES_NONE},
                                        {"all-old", v1::RETURN_VALUES_ALL_OLD},
                                        {"updated-old", v1::RETURN_VALUES_UPDATED_OLD},
                                        {"all-new", v1::RETURN_VALUES_ALL_NEW},
                                        {"updated-new", v1::RETURN_VALUES_UPDATED_NEW}});
  command.Flag("--return", choice, flags.returns,
               "Print none, all-old, updated-old,\nall-new or updated-new",
               Command::Default("all-new"));
  DeclareWriting(command, flags);
}

void DeclareDelete(Command& root) {
  Command& command = root.Subcommand("delete", "Delete items", R"(
  roundel delete users '{"id": 7}' --return all-old
  roundel scan users --all --projection id | roundel delete users)");
  WriteFlags& flags = command.Runs(RunDelete);
  flags.DeclareTable(command);
  DeclareKey(command, flags.subject, Command::Default("-"));
  DeclareReturnOld(command, flags);
  DeclareWriting(command, flags);
}

}  // namespace

void DeclareItemCommands(Command& root) {
  DeclarePut(root);
  DeclareGet(root);
  DeclareUpdate(root);
  DeclareDelete(root);
}

}  // namespace roundel::cli
