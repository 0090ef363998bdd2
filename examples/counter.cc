// Ids from an atomic counter. The counter is an item of the table that it numbers, kept at the
// key -1, which no id will ever be.
#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "base/status.h"
#include "client/client.h"

namespace {

namespace v1 = roundel::v1;
using roundel::client::Client;

constexpr const char* kTable = "example_tickets";

absl::Status CreateEmptyTable(Client& client) {
  v1::DeleteTableRequest remove;
  remove.set_table_name(kTable);
  absl::Status removed = client.DeleteTable(remove).status();
  if (!removed.ok() && !absl::IsNotFound(removed)) return removed;

  v1::CreateTableRequest create;
  create.set_table_name(kTable);
  create.mutable_partition_key()->set_name("id");
  create.mutable_partition_key()->set_type(v1::KEY_TYPE_NUMBER);
  return client.CreateTable(create).status();
}

// ADD takes a missing number for zero, so the first id is 1 with no set-up. The client gives each
// write a request id, so a retry through a failover neither skips an id nor repeats one.
absl::StatusOr<std::string> NextId(Client& client) {
  v1::UpdateItemRequest add;
  add.set_table_name(kTable);
  (*add.mutable_key()->mutable_attributes())["id"].set_n("-1");
  add.set_update_expression("ADD last_id :one");
  (*add.mutable_expression_attribute_values())[":one"].set_n("1");
  add.set_return_values(v1::RETURN_VALUES_UPDATED_NEW);
  ASSIGN_OR_RETURN(const v1::UpdateItemResponse response, client.UpdateItem(add));
  return response.attributes().attributes().at("last_id").n();
}

absl::Status SaveTicket(Client& client, const std::string& id, const std::string& title) {
  v1::PutItemRequest put;
  put.set_table_name(kTable);
  auto& attributes = *put.mutable_item()->mutable_attributes();
  attributes["id"].set_n(id);
  attributes["title"].set_s(title);
  put.set_condition_expression("attribute_not_exists(id)");
  return client.PutItem(put).status();
}

absl::Status OpenTickets(Client& client) {
  RETURN_IF_ERROR(CreateEmptyTable(client));
  for (const char* title : {"The lift is stuck", "No hot water", "A window will not shut"}) {
    ASSIGN_OR_RETURN(const std::string id, NextId(client));
    RETURN_IF_ERROR(SaveTicket(client, id, title));
    fmt::print("Ticket {}: {}\n", id, title);
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  Client client(argc > 1 ? argv[1] : "127.0.0.1:8001");
  const absl::Status status = OpenTickets(client);
  if (!status.ok()) fmt::print(stderr, "{}\n", roundel::MessageOf(status));
  return status.ok() ? 0 : 1;
}
