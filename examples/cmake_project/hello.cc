// Writes three items, and reads them back in pages of two.
#include <roundel/client/client.h>

#include <iostream>

namespace {

namespace v1 = roundel::v1;
using roundel::client::Client;

constexpr const char* kTable = "example_greetings";

absl::Status WriteGreetings(Client& client) {
  v1::CreateTableRequest create;
  create.set_table_name(kTable);
  create.mutable_partition_key()->set_name("word");
  create.mutable_partition_key()->set_type(v1::KEY_TYPE_STRING);
  absl::Status status = client.CreateTable(create).status();
  if (!status.ok() && !absl::IsAlreadyExists(status)) return status;

  for (const char* word : {"hello", "hola", "salut"}) {
    v1::PutItemRequest put;
    put.set_table_name(kTable);
    (*put.mutable_item()->mutable_attributes())["word"].set_s(word);
    status = client.PutItem(put).status();
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status PrintGreetings(Client& client) {
  v1::ScanRequest scan;
  scan.set_table_name(kTable);
  scan.set_consistent_read(true);
  scan.set_limit(2);
  return client.ScanPages(scan, [](const v1::ScanResponse& page) {
    for (const v1::Item& item : page.items()) std::cout << item.attributes().at("word").s() << '\n';
    return true;
  });
}

}  // namespace

int main(int argc, char** argv) {
  Client client(argc > 1 ? argv[1] : "127.0.0.1:8001");
  absl::Status status = WriteGreetings(client);
  if (status.ok()) status = PrintGreetings(client);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
