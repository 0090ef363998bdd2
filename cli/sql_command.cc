#include <unistd.h>

#include <optional>
#include <string>
#include <utility>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "cli/item_table.h"
#include "cli/statement_input.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

struct SqlFlags {
  std::optional<std::string> statement;
  v1::List parameters;
  std::string request_id;
  std::optional<uint32_t> page_size;
  bool json = false;
  bool consistent = false;
  bool consumed = false;
  Remote remote;
};

absl::StatusOr<v1::List> ParametersFromJson(std::string_view text) {
  ASSIGN_OR_RETURN(const v1::Item envelope,
                   transfer::EnvelopeFromJson(fmt::format(R"({{"?":{}}})", text)));
  const v1::Value& parameters = envelope.attributes().at("?");
  if (envelope.attributes_size() > 1 || !parameters.has_l()) return Invalid("not a JSON array");
  return parameters.l();
}

void PrintResults(const SqlFlags& flags, const v1::ExecuteStatementResponse& page, bool first) {
  if (flags.json) {
    for (const v1::Item& item : page.items()) PrintLine(transfer::ItemToJson(item));
  } else if (!page.items().empty()) {
    if (!first) PrintLine("");
    PrintItemTable({page.columns().begin(), page.columns().end()}, page.items());
  }
}

// `sums_up` adds a note for a person who is watching.
absl::Status RunStatement(const SqlFlags& flags, client::Client& client, const std::string& text,
                          bool sums_up) {
  v1::ExecuteStatementRequest request;
  v1::Statement& statement = *request.mutable_statement();
  ASSIGN_OR_RETURN(*statement.mutable_text(), Text("").parse(text));
  *statement.mutable_parameters() = flags.parameters.values();
  statement.set_consistent_read(flags.consistent);
  request.set_request_id(flags.request_id);
  if (flags.page_size) request.set_limit(*flags.page_size);

  std::optional<CostReport> cost;
  size_t items = 0;
  bool wrote = false;
  const auto print = [&](const v1::ExecuteStatementResponse& page) {
    wrote = page.wrote();
    if (!cost) cost.emplace(flags.consumed, wrote ? "write" : "read");
    cost->Add(page.consumed_capacity());
    PrintResults(flags, page, items == 0);
    items += page.items_size();
    return OutputStatus().ok();
  };
  RETURN_IF_ERROR(Explain(client.StatementPages(std::move(request), print)));
  if (sums_up) PrintNote(wrote ? "done" : fmt::format("{} item{}", items, items == 1 ? "" : "s"));
  return OutputStatus();
}

// A person goes on after a failure, but the rest of a script may depend on what failed.
absl::Status RunShell(const SqlFlags& flags, client::Client& client) {
  const bool interactive = isatty(STDIN_FILENO) != 0;
  if (interactive) PrintNote("end each statement with a semicolon, and leave with Ctrl-D");
  StatementInput input(interactive);
  while (true) {
    ASSIGN_OR_RETURN(const std::string text, input.Next());
    if (text.empty()) return absl::OkStatus();
    const absl::Status status = RunStatement(flags, client, text, interactive);
    if (status.ok()) continue;
    if (!interactive) return WithContext(status, fmt::format("line {}", input.line()));
    PrintNote(MessageOf(status));
  }
}

absl::Status RunSql(const SqlFlags& flags) {
  client::Client client = flags.remote.Connect();
  if (flags.statement) {
    return RunStatement(flags, client, *flags.statement, isatty(STDOUT_FILENO) != 0);
  }
  if (flags.parameters.values_size() > 0 || !flags.request_id.empty()) {
    return Invalid("--parameters and --request-id need a STATEMENT");
  }
  return RunShell(flags, client);
}

}  // namespace

void DeclareSqlCommand(Command& root) {
  Command& command = root.Subcommand("sql", "Run PartiQL statements", R"(
  roundel sql "SELECT song, plays FROM music WHERE artist = 'Nina Simone'"
  roundel sql 'UPDATE music SET plays = plays + 1 WHERE artist = ? AND song = ?' \
      --parameters '["Nina Simone", "Sinnerman"]'
  roundel sql --json < statements.sql)");
  SqlFlags& flags = command.Runs(RunSql);
  command.Flag("STATEMENT", Text(""), flags.statement,
               "Without one, statements are read from standard input, each up to a semicolon");
  command.Flag("--parameters", Syntax<v1::List>{"JSON", ParametersFromJson}, flags.parameters,
               R"(A value for each question mark: ["a", 1])");
  command.Switch("--json", flags.json, "Print one JSON object for each item, and not a table");
  command.Switch("--consistent", flags.consistent,
                 "See every acknowledged write, at twice the cost");
  command.Flag("--page-size", Integer<uint32_t>(1), flags.page_size,
               "Read at most this many items in each request");
  command.Flag("--request-id", Text("ID"), flags.request_id,
               "A write that is repeated with the same id takes effect once");
  command.Switch("--consumed", flags.consumed,
                 "Print the units and bytes consumed to standard error");
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
