#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/transfer_flags.h"
#include "router/item_message.h"
#include "transfer/loader.h"
#include "transfer/plain_json.h"
#include "transfer/source_table.h"

namespace roundel::cli {
namespace {

struct CopyFlags {
  transfer::TableOptions table;
  transfer::Origin origin;
  std::optional<std::string> source_table;
  std::string region;
  net::http::Credentials credentials;
  std::string ca_file;
  bool consistent = true;
  uint64_t max_errors = 0;
};

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string RegionFor(const CopyFlags& flags) {
  if (!flags.region.empty()) return flags.region;
  // As in dynamodb.eu-west-1.amazonaws.com and dynamodb-fips.us-east-1.api.aws.
  const std::vector<std::string> labels = absl::StrSplit(flags.origin.authority, '.');
  if (labels.size() >= 4 && labels[0].starts_with("dynamodb") &&
      (labels[2] == "amazonaws" || labels[2] == "api")) {
    return labels[1];
  }
  for (const char* name : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
    if (std::string region = Variable(name); !region.empty()) return region;
  }
  return "us-east-1";
}

absl::StatusOr<transfer::DynamoDbEndpoint> EndpointFor(const CopyFlags& flags) {
  transfer::DynamoDbEndpoint endpoint{.origin = flags.origin,
                                      .region = RegionFor(flags),
                                      .credentials = flags.credentials,
                                      .ca_file = flags.ca_file,
                                      .patience = flags.table.patience()};
  auto& [access_key, secret_key] = endpoint.credentials;
  if (access_key.empty() && secret_key.empty()) {
    access_key = Variable("AWS_ACCESS_KEY_ID");
    secret_key = Variable("AWS_SECRET_ACCESS_KEY");
    endpoint.session_token = Variable("AWS_SESSION_TOKEN");
  }
  if (access_key.empty() || secret_key.empty()) {
    return Invalid(
        "the source needs a key: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
        "--source-access-key and --source-secret-key");
  }
  // These go into headers.
  if (!std::ranges::all_of(access_key + endpoint.session_token + endpoint.region,
                           absl::ascii_isgraph)) {
    return Invalid(
        "the source's access key, session token or region has a space or a control code");
  }
  return endpoint;
}

// An item has no line, so it is known by its key.
std::string PlaceOf(const item::Item& item, const item::KeySchema& schema) {
  item::Item key;
  for (const auto& [name, value] : item) {
    if (schema.Has(name)) key.Put(name, value);
  }
  v1::Item message;
  router::Fill(std::move(key), message);
  return "item " + transfer::ItemToJson(message);
}

absl::Status RunCopy(const CopyFlags& flags) {
  transfer::SourceTable source{.name = flags.source_table.value_or(flags.table.name),
                               .consistent = flags.consistent};
  ASSIGN_OR_RETURN(source.endpoint, EndpointFor(flags));
  ASSIGN_OR_RETURN(transfer::SourceDescription description, source.Describe());
  transfer::Table table(flags.table);
  RETURN_IF_ERROR(table.Open(std::move(description.design)));
  RETURN_IF_ERROR(table.Create());

  Progress progress("copying", description.item_count);
  transfer::Loader loader(table, flags.table.parallel, flags.max_errors, progress);
  absl::Status status = source.Scan(flags.table.parallel, [&](item::Item item) {
    progress.Advance(0, 1);
    std::string place = PlaceOf(item, table.key());
    return loader.Add(std::move(place), std::move(item));
  });
  status.Update(loader.Finish());
  if (status.ok() || progress.items() > 0) PrintNote("copied " + progress.Summary());
  return status;
}

}  // namespace

void DeclareCopyCommand(Command& root) {
  Command& command = root.Subcommand(
      "copy",
      "Copy a table from any DynamoDB endpoint\n"
      "A missing table is created with the source's key and indexes. The source is only read.",
      R"(
  export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=...
  roundel copy music --source-endpoint https://dynamodb.eu-west-1.amazonaws.com)");
  auto& flags = command.Runs(RunCopy);
  DeclareTable(command, flags.table, "The table to write");
  command.Flag("--source-endpoint", Syntax<transfer::Origin>{"URL", transfer::Origin::Parse},
               flags.origin, "Where to read", Command::Required());
  command.Flag("--source-table", Text("NAME"), flags.source_table,
               "The table to read (default: TABLE)");
  command.Flag("--source-region", Text("REGION"), flags.region,
               "For signing (default: the one in AWS's host name, AWS_REGION, or us-east-1)");
  command.Flag("--source-access-key", Text("ID"), flags.credentials.access_key,
               "(default: AWS_ACCESS_KEY_ID, with AWS_SESSION_TOKEN)");
  command.Flag("--source-secret-key", Text("SECRET"), flags.credentials.secret_key,
               "Best given as a variable (default: AWS_SECRET_ACCESS_KEY)");
  command.Flag("--source-ca", Path(), flags.ca_file,
               "The authorities to trust for https (default: the system's)");
  command.Switch("--consistent", flags.consistent,
                 "Read strongly, at twice the cost (default: on)");
  DeclareMaxErrors(command, flags.max_errors);
}

}  // namespace roundel::cli
