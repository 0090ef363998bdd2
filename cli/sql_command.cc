#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_flags.h"
#include "cli/item_table.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

// Cuts standard input into PartiQL statements, at semicolons outside quotes and comments.
class StatementInput {
 public:
  // Prompts go to standard error.
  explicit StatementInput(bool prompts) : prompts_(prompts) {}

  // Returns as soon as a statement has arrived; the last needs no semicolon. Empty at the end.
  absl::StatusOr<std::string> Next();
  // Where that statement began, from 1.
  size_t line() const { return first_line_; }

 private:
  enum class Place : uint8_t { kCode, kString, kName, kLineComment, kBlockComment };

  // Takes the next character. Returns it with its second, if the two open or close a comment.
  std::string Advance(char c);
  int Read();
  bool Accept(char c);

  bool prompts_;
  Place place_ = Place::kCode;
  // Without the blanks and comments before it.
  std::string statement_;
  bool at_line_start_ = true;
  size_t line_ = 0;
  size_t first_line_ = 0;
};

// Well above what a router accepts, so that it is the one to explain its limit.
constexpr size_t kMaxStatementBytes = size_t{1} << 20;

absl::StatusOr<std::string> StatementInput::Next() {
  statement_.clear();
  for (int c = Read(); c != EOF; c = Read()) {
    if (c == ';' && place_ == Place::kCode) {
      if (statement_.empty()) continue;
      return statement_;
    }
    const Place before = place_;
    const std::string taken = Advance(static_cast<char>(c));
    if (statement_.empty()) {
      const bool comment = before != Place::kCode || taken.size() > 1;
      if (comment || absl::ascii_isspace(c)) continue;
      first_line_ = line_;
    }
    statement_ += taken;
    if (statement_.size() > kMaxStatementBytes) {
      return Invalid("line {}: no semicolon ends the statement within 1 MB", first_line_);
    }
  }
  if (std::ferror(stdin) != 0) return absl::DataLossError("cannot read standard input");
  if (place_ == Place::kBlockComment) return Invalid("the input ends inside a comment");
  return statement_;
}

std::string StatementInput::Advance(char c) {
  switch (place_) {
    case Place::kCode:
      if (c == '\'') place_ = Place::kString;
      if (c == '"') place_ = Place::kName;
      if (c == '-' && Accept('-')) {
        place_ = Place::kLineComment;
        return "--";
      }
      if (c == '/' && Accept('*')) {
        place_ = Place::kBlockComment;
        return "/*";
      }
      break;
    case Place::kString:
      if (c == '\'') place_ = Place::kCode;
      break;
    case Place::kName:
      if (c == '"') place_ = Place::kCode;
      break;
    case Place::kLineComment:
      if (c == '\n') place_ = Place::kCode;
      break;
    case Place::kBlockComment:
      if (c == '*' && Accept('/')) {
        place_ = Place::kCode;
        return "*/";
      }
      break;
  }
  return {c};
}

int StatementInput::Read() {
  if (std::feof(stdin) != 0) return EOF;
  if (at_line_start_) {
    ++line_;
    if (prompts_) std::fputs(statement_.empty() ? "roundel> " : "      -> ", stderr);
  }
  const int c = std::getchar();
  at_line_start_ = c == '\n';
  if (c == EOF && prompts_) std::fputc('\n', stderr);
  return c;
}

bool StatementInput::Accept(char c) {
  const int next = std::getchar();
  if (next != c) std::ungetc(next, stdin);
  return next == c;
}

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
