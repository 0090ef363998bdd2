#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interruption.h"
#include "base/status.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/time_syntax.h"
#include "transfer/plain_json.h"
#include "trigger/copy.h"

namespace roundel::cli {
namespace {

constexpr size_t kMaxFilters = 10;

using HttpHeader = std::pair<std::string, std::string>;

struct RunTriggerFlags {
  std::string name;
  std::string table;
  bool from_oldest = false;
  std::optional<std::string> url;
  std::vector<HttpHeader> headers;
  std::optional<std::string> command;
  uint32_t batch_window_seconds = 0;
  std::string on_failure;
  // Those that a flag gives as they are.
  trigger::Settings settings;
  Remote remote;
};

struct ListTriggersFlags {
  std::string table;
  bool json = false;
  Remote remote;
};

struct DeleteTriggerFlags {
  std::string name;
  std::string table;
  Remote remote;
};

Syntax<HttpHeader> HeaderSyntax() {
  return {"NAME:VALUE", [](std::string_view text) -> absl::StatusOr<HttpHeader> {
            std::string name(text.substr(0, text.find(':')));
            if (name.empty() || name == text || !std::ranges::all_of(name, absl::ascii_isgraph) ||
                std::ranges::any_of(text, absl::ascii_iscntrl)) {
              return Invalid("expected a name, a colon and a value, on one line");
            }
            std::string value(text.substr(name.size() + 1));
            absl::AsciiStrToLower(&name);
            absl::StripAsciiWhitespace(&value);
            return HttpHeader(name, value);
          }};
}

// The usual advice for what is not found would be about tables.
absl::Status ExplainTrigger(const absl::Status& status) {
  return absl::IsNotFound(status) ? status : Explain(status);
}

absl::StatusOr<trigger::Function> FunctionOf(const RunTriggerFlags& flags) {
  if (flags.url.has_value() == flags.command.has_value()) {
    return Invalid("a trigger needs either --url or --exec");
  }
  if (flags.url) {
    return trigger::FunctionAtUrl(*flags.url, {flags.headers.begin(), flags.headers.end()},
                                  flags.settings.function_timeout);
  }
  if (!flags.headers.empty()) return Invalid("--header needs --url");
  return trigger::FunctionOfCommand(*flags.command, trigger::CommandOutput::kAnswer);
}

absl::StatusOr<trigger::Settings> SettingsOf(const RunTriggerFlags& flags) {
  trigger::Settings settings = flags.settings;
  ASSIGN_OR_RETURN(settings.function, FunctionOf(flags));
  settings.batch_window = std::chrono::seconds(flags.batch_window_seconds);
  if (settings.filters.size() > kMaxFilters) {
    return Invalid("a trigger has at most {} filters", kMaxFilters);
  }
  if (settings.max_record_age && *settings.max_record_age <= settings.batch_window) {
    return Invalid("--max-record-age must be longer than --batch-window");
  }
  if (flags.on_failure.empty()) {
    if (!settings.max_retries && !settings.max_record_age) return settings;
    return Invalid(
        "--max-retries and --max-record-age give records up, and need --on-failure to keep them");
  }
  ASSIGN_OR_RETURN(settings.on_failure,
                   transfer::OpenStorage(flags.on_failure, {.patience = flags.remote.timeout}));
  // Now, and not on the day when a batch fails.
  const std::string probe = ".roundel-trigger-probe";
  RETURN_IF_ERROR(WithContext(settings.on_failure->WriteAll(probe, ""), "--on-failure"));
  settings.on_failure->Remove(probe).IgnoreError();
  return settings;
}

std::string NameOfCopy() {
  std::array<char, 65> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}:{}", host.data(), getpid());
}

// The table's changes between the two streams are in neither, and the user must know.
absl::Status CheckNoLaterStream(client::Client& client, const v1::Trigger& trigger) {
  v1::DescribeTableRequest request;
  request.set_table_name(trigger.stream().table_name());
  const auto described = client.DescribeTable(request);
  if (!described.ok()) return absl::OkStatus();
  const std::string& label = described->table().latest_stream().name().label();
  if (label.empty() || label == trigger.stream().label()) return absl::OkStatus();
  return Invalid(
      "the trigger has read its stream to the end, and the table has a newer one; to read that, "
      "run `roundel trigger delete {} --table {}`, and then this command with --from-oldest",
      trigger.name(), request.table_name());
}

absl::Status RunTrigger(const RunTriggerFlags& flags) {
  ASSIGN_OR_RETURN(const trigger::Settings settings, SettingsOf(flags));
  client::Client client = flags.remote.Connect();
  v1::CreateTriggerRequest request;
  request.set_table_name(flags.table);
  request.set_name(flags.name);
  request.set_from_oldest(flags.from_oldest);
  const auto created = client.CreateTrigger(request);
  RETURN_IF_ERROR(ExplainTrigger(created.status()));

  DeferInterruption();
  PrintNote(fmt::format("trigger {} is running on {}", flags.name, flags.table));
  const auto ending = trigger::RunCopy(client, created->trigger(), settings, NameOfCopy());
  RETURN_IF_ERROR(ExplainTrigger(ending.status()));
  if (*ending == trigger::Ending::kInterrupted) return absl::OkStatus();
  RETURN_IF_ERROR(CheckNoLaterStream(client, created->trigger()));
  PrintNote("the stream is disabled, and has no more records");
  return absl::OkStatus();
}

std::string TriggerToJson(const v1::TriggerDescription& each) {
  using transfer::JsonString;
  const auto copy = [](std::string* out, const std::string& name) { *out += JsonString(name); };
  const v1::Trigger& trigger = each.trigger();
  return fmt::format(
      R"({{"name":{},"table":{},"stream_label":{},"lag_seconds":{},"copies":[{}],"shards":{},)"
      R"("records_given_up":{},"gaps":{},"error":{}}})",
      JsonString(trigger.name()), JsonString(trigger.stream().table_name()),
      JsonString(trigger.stream().label()),
      each.has_lag_millis() ? fmt::format("{}", Seconds(each.lag_millis() * 1ms)) : "null",
      absl::StrJoin(each.copies(), ",", copy), each.shards(), each.records_given_up(), each.gaps(),
      each.error().empty() ? "null" : JsonString(each.error()));
}

std::string StateOfTrigger(const v1::TriggerDescription& each) {
  if (each.shards() == 0) return "finished: its stream is off";
  if (each.copies().empty()) return "stopped";
  return each.error().empty() ? "running" : "failing: " + each.error();
}

std::vector<std::string> RowOfTrigger(const v1::TriggerDescription& each) {
  return {each.trigger().name(),
          each.trigger().stream().table_name(),
          each.has_lag_millis() ? fmt::format("{:.1f}s", Seconds(each.lag_millis() * 1ms)) : "?",
          std::to_string(each.copies_size()),
          std::to_string(each.shards()),
          std::to_string(each.records_given_up()),
          std::to_string(each.gaps()),
          StateOfTrigger(each)};
}

absl::Status RunListTriggers(const ListTriggersFlags& flags) {
  client::Client client = flags.remote.Connect();
  std::vector<std::vector<std::string>> rows = {
      {"TRIGGER", "TABLE", "LAG", "COPIES", "SHARDS", "GIVEN UP", "GAPS", "STATE"}};
  v1::ListTriggersRequest request;
  request.set_table_name(flags.table);
  do {
    ASSIGN_OR_RETURN(const auto page, Explain(client.ListTriggers(request)));
    for (const v1::TriggerDescription& each : page.triggers()) {
      if (flags.json) PrintLine(TriggerToJson(each));
      rows.push_back(RowOfTrigger(each));
    }
    request.set_exclusive_start_trigger_id(page.last_evaluated_trigger_id());
  } while (request.exclusive_start_trigger_id() != 0);
  if (flags.json) return absl::OkStatus();
  if (rows.size() == 1) {
    PrintNote("there are no triggers");
  } else {
    PrintColumns(rows);
  }
  return absl::OkStatus();
}

absl::Status RunDeleteTrigger(const DeleteTriggerFlags& flags) {
  v1::DeleteTriggerRequest request;
  request.set_table_name(flags.table);
  request.set_name(flags.name);
  RETURN_IF_ERROR(ExplainTrigger(flags.remote.Connect().DeleteTrigger(request).status()));
  PrintLine(fmt::format("Deleted the trigger {} of {}", flags.name, flags.table));
  return absl::OkStatus();
}

void DeclareRunTrigger(Command& parent) {
  Command& run = parent.Subcommand(
      "run",
      "Run a copy of a trigger, which is made if it is new\n"
      "It goes on from the trigger's checkpoints, and shares the work with any other copies.",
      R"(
  roundel trigger run mailer --table orders --url http://127.0.0.1:9000/
  roundel trigger run audit --table orders --exec ./audit --filter '{"eventName": ["REMOVE"]}'
  roundel trigger run mailer --table orders --exec ./mail --bisect --max-retries 5 --on-failure failed)");
  RunTriggerFlags& flags = run.Runs(RunTrigger);
  trigger::Settings& settings = flags.settings;
  run.Flag("NAME", Text(""), flags.name, "The trigger", Command::Required());
  run.Flag("--table", Text("NAME"), flags.table, "A table with a stream", Command::Required());
  run.Flag("--url", Text("URL"), flags.url, "Post each event here");
  run.Repeatable("--header", HeaderSyntax(), flags.headers, "Send this header with each post");
  run.Flag("--exec", Text("COMMAND"), flags.command,
           "Give each event to this shell command's standard input");
  run.Switch("--from-oldest", flags.from_oldest,
             "Start a new trigger with the oldest records that are kept");
  run.Repeatable("--filter", Syntax<trigger::Filter>{"PATTERN", trigger::Filter::Parse},
                 settings.filters, "Deliver only the records that match one of these");
  run.Flag("--batch-size", Integer<size_t>(1, 10'000), settings.batch_size,
           "The most records in an event", Command::Default("100"));
  run.Flag("--batch-window", Integer<uint32_t>(0, 300), flags.batch_window_seconds,
           "Wait up to this many seconds for a batch to fill", Command::Default("0"));
  run.Flag("--concurrency", Integer<size_t>(1, 1000), settings.concurrency,
           "Calls at once, each for another shard", Command::Default("1"));
  run.Flag("--function-timeout", Timeout(15min), settings.function_timeout,
           "End a call after this long, as a failure", Command::Default("60"));
  run.Flag("--max-retries", Integer<uint32_t>(0, 10'000), settings.max_retries,
           "Give a batch up after this many retries (default: never)");
  run.Flag("--max-record-age", Period(), settings.max_record_age,
           "Give up records that are older than this, such as 1h (default: never)");
  run.Switch("--bisect", settings.bisect, "Halve a batch that fails, to find the bad record");
  run.Flag("--on-failure", Location(), flags.on_failure,
           "A folder or s3://BUCKET/PREFIX for the batches that are given up");
  DeclareRemote(run, flags.remote);
}

}  // namespace

void DeclareTriggerCommands(Command& root) {
  Command& parent = root.Subcommand("trigger", "Call a function with a table's changes");
  DeclareRunTrigger(parent);

  Command& list = parent.Subcommand("list", "Show the triggers, their lag and their errors");
  ListTriggersFlags& list_flags = list.Runs(RunListTriggers);
  list.Flag("--table", Text("NAME"), list_flags.table, "Only this table's");
  list.Switch("--json", list_flags.json, "Print a line of JSON for each");
  DeclareRemote(list, list_flags.remote);

  Command& remove =
      parent.Subcommand("delete", "Forget a trigger's checkpoints, and end its copies");
  DeleteTriggerFlags& remove_flags = remove.Runs(RunDeleteTrigger);
  remove.Flag("NAME", Text(""), remove_flags.name, "The trigger", Command::Required());
  remove.Flag("--table", Text("NAME"), remove_flags.table, "Its table", Command::Required());
  DeclareRemote(remove, remove_flags.remote);
}

}  // namespace roundel::cli
