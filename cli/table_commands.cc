#include <absl/strings/str_join.h>

#include <optional>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/plain_json.h"
#include "cli/remote.h"
#include "cli/table_report.h"

namespace roundel::cli {
namespace {

// Each command declares those that it uses.
struct TableFlags {
  std::string table;
  v1::KeyAttribute hash;
  std::optional<v1::KeyAttribute> range;
  std::optional<uint64_t> read_units;
  std::optional<uint64_t> write_units;
  bool on_demand = false;
  bool json = false;
  RemoteFlags remote;
};

absl::StatusOr<v1::KeyAttribute> ParseKeyAttribute(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) {
    return Invalid("give the key a type: {0}:S (string), {0}:N (number) or {0}:B (binary)", text);
  }
  const auto types = Choice<v1::KeyType>(
      "", {{"S", v1::KEY_TYPE_STRING}, {"N", v1::KEY_TYPE_NUMBER}, {"B", v1::KEY_TYPE_BINARY}});
  v1::KeyAttribute key;
  ASSIGN_OR_RETURN(*key.mutable_name(), Text("").parse(text.substr(0, colon)));
  ASSIGN_OR_RETURN(const v1::KeyType type, types.parse(text.substr(colon + 1)));
  key.set_type(type);
  return key;
}

// What the flags ask of a table that now has the throughput `current`.
absl::StatusOr<v1::Throughput> ThroughputOf(const TableFlags& flags,
                                            const v1::Throughput& current) {
  const bool provisioned = !flags.on_demand && (flags.read_units || flags.write_units);
  v1::Throughput wanted;
  if (provisioned && current.billing_mode() == v1::BILLING_MODE_PROVISIONED) {
    wanted = current;
  } else if (provisioned && !(flags.read_units && flags.write_units)) {
    return Invalid(
        "give both --read-units and --write-units to provision a table, or add --on-demand to set "
        "a ceiling");
  }
  wanted.set_billing_mode(provisioned ? v1::BILLING_MODE_PROVISIONED : v1::BILLING_MODE_ON_DEMAND);
  if (flags.read_units) wanted.set_read_units(*flags.read_units);
  if (flags.write_units) wanted.set_write_units(*flags.write_units);
  return wanted;
}

absl::StatusOr<v1::DescribeTableResponse> FetchTable(client::Client& client,
                                                     const std::string& name) {
  v1::DescribeTableRequest request;
  request.set_table_name(name);
  return Explain(client.DescribeTable(request));
}

void PrintOutcome(std::string_view verb, const v1::TableDescription& table) {
  PrintLine(fmt::format("{} table {}: {}", verb, table.table_name(),
                        ThroughputToText(table.throughput())));
}

absl::Status RunTableCreate(const TableFlags& flags) {
  v1::CreateTableRequest request;
  request.set_table_name(flags.table);
  *request.mutable_partition_key() = flags.hash;
  if (flags.range) *request.mutable_sort_key() = *flags.range;
  ASSIGN_OR_RETURN(*request.mutable_throughput(), ThroughputOf(flags, {}));
  ASSIGN_OR_RETURN(const auto response, Explain(flags.remote.Connect().CreateTable(request)));
  PrintOutcome("Created", response.table());
  return absl::OkStatus();
}

absl::Status RunTableList(const TableFlags& flags) {
  client::Client client = flags.remote.Connect();
  std::vector<std::string> names;
  v1::ListTablesRequest request;
  do {
    ASSIGN_OR_RETURN(const v1::ListTablesResponse page, Explain(client.ListTables(request)));
    names.insert(names.end(), page.table_names().begin(), page.table_names().end());
    request.set_exclusive_start_table_name(page.last_evaluated_table_name());
  } while (!request.exclusive_start_table_name().empty());

  if (flags.json) {
    for (std::string& name : names) name = JsonString(name);
    PrintLine(fmt::format("[{}]", absl::StrJoin(names, ",")));
  } else {
    for (const std::string& name : names) PrintLine(name);
  }
  return absl::OkStatus();
}

absl::Status RunTableDescribe(const TableFlags& flags) {
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto description, FetchTable(client, flags.table));
  if (flags.json) {
    PrintLine(TableToJson(description));
  } else {
    PrintTable(description);
  }
  return absl::OkStatus();
}

absl::Status RunTableUpdate(const TableFlags& flags) {
  if (!flags.on_demand && !flags.read_units && !flags.write_units) {
    return Invalid("nothing to change: give --read-units, --write-units or --on-demand");
  }
  client::Client client = flags.remote.Connect();
  ASSIGN_OR_RETURN(const auto current, FetchTable(client, flags.table));
  v1::UpdateTableRequest request;
  request.set_table_name(flags.table);
  ASSIGN_OR_RETURN(*request.mutable_throughput(),
                   ThroughputOf(flags, current.table().throughput()));
  ASSIGN_OR_RETURN(const auto response, Explain(client.UpdateTable(request)));
  PrintOutcome("Updated", response.table());
  return absl::OkStatus();
}

absl::Status RunTableDelete(const TableFlags& flags) {
  v1::DeleteTableRequest request;
  request.set_table_name(flags.table);
  RETURN_IF_ERROR(Explain(flags.remote.Connect().DeleteTable(request).status()));
  PrintLine("Deleted table " + flags.table);
  return absl::OkStatus();
}

void DeclareTableName(Command& command, TableFlags& flags) {
  command.Flag("TABLE", Text(""), flags.table, "The table's name", Command::Required());
}

void DeclareRates(Command& command, TableFlags& flags) {
  command.Flag("--read-units", Integer<uint64_t>(), flags.read_units,
               "Provision this many read units a second");
  command.Flag("--write-units", Integer<uint64_t>(), flags.write_units,
               "Provision this many write units a second");
  command.Switch("--on-demand", flags.on_demand, "Provision nothing; any units given are ceilings");
}

void DeclareTableCreate(Command& table) {
  Command& command = table.Subcommand("create", "Create a table", R"(
  roundel table create music --hash artist:S --range song:S
  roundel table create users --hash id:N --read-units 100 --write-units 50)");
  TableFlags& flags = command.Runs(RunTableCreate);
  DeclareTableName(command, flags);
  const Syntax<v1::KeyAttribute> key{"NAME:TYPE", ParseKeyAttribute};
  command.Flag("--hash", key, flags.hash, "The partition key, of type S, N or B",
               Command::Required());
  command.Flag("--range", key, flags.range, "The sort key, of type S, N or B");
  DeclareRates(command, flags);
  flags.remote.Declare(command);
}

void DeclareTableList(Command& table) {
  Command& command = table.Subcommand("list", "Print the names of the tables");
  TableFlags& flags = command.Runs(RunTableList);
  command.Switch("--json", flags.json, "Print JSON");
  flags.remote.Declare(command);
}

void DeclareTableDescribe(Command& table) {
  Command& command = table.Subcommand("describe", "Show a table's keys, capacity and consumption");
  TableFlags& flags = command.Runs(RunTableDescribe);
  DeclareTableName(command, flags);
  command.Switch("--json", flags.json, "Print JSON");
  flags.remote.Declare(command);
}

void DeclareTableUpdate(Command& table) {
  Command& command = table.Subcommand("update", "Change a table's capacity while it serves", R"(
  roundel table update users --write-units 500
  roundel table update users --on-demand)");
  TableFlags& flags = command.Runs(RunTableUpdate);
  DeclareTableName(command, flags);
  DeclareRates(command, flags);
  flags.remote.Declare(command);
}

void DeclareTableDelete(Command& table) {
  Command& command = table.Subcommand("delete", "Delete a table and all its items");
  TableFlags& flags = command.Runs(RunTableDelete);
  DeclareTableName(command, flags);
  flags.remote.Declare(command);
}

}  // namespace

void DeclareTableCommands(Command& root) {
  Command& table = root.Subcommand("table", "Create, list, describe, update or delete tables");
  DeclareTableCreate(table);
  DeclareTableList(table);
  DeclareTableDescribe(table);
  DeclareTableUpdate(table);
  DeclareTableDelete(table);
}

}  // namespace roundel::cli
