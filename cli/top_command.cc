#include <absl/strings/str_join.h>
#include <absl/time/clock.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/item_table.h"
#include "cli/remote.h"
#include "item/utf8.h"
#include "roundel/v1/load.pb.h"
#include "transfer/plain_json.h"

namespace roundel::cli {
namespace {

// What `roundel top` prints.

using Lines = std::vector<std::string>;

// A mark of a sparkline stands for the greatest of so many steps.
constexpr size_t kStepsInMark = 3;

struct NamedFlow {
  std::string table;
  std::string_view kind;
  bool provisioned;
  const v1::FlowLoad& load;
};

std::vector<NamedFlow> FlowsIn(const v1::DescribeLoadResponse& load) {
  std::vector<NamedFlow> flows;
  for (const v1::TableLoad& table : load.tables()) {
    const std::string name =
        table.table_name() + (table.index_name().empty() ? "" : "/" + table.index_name());
    flows.push_back({name, "read", table.provisioned(), table.read()});
    flows.push_back({name, "write", table.provisioned(), table.write()});
  }
  return flows;
}

// A small screen shows only the top of a report.
std::vector<NamedFlow> ThrottledFirst(const std::vector<NamedFlow>& flows) {
  std::vector<NamedFlow> ordered;
  for (const bool throttled : {true, false}) {
    for (const NamedFlow& flow : flows) {
      if ((flow.load.throttled_requests() > 0) == throttled) ordered.push_back(flow);
    }
  }
  return ordered;
}

std::string ShareText(double share) {
  return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

std::string HotKeyText(const v1::HotKey& key) {
  return WithControlsEscaped(transfer::ItemToJson(key.key())) + (key.truncated() ? "..." : "");
}

Lines FlowRow(const NamedFlow& flow) {
  const v1::FlowLoad& load = flow.load;
  const bool limited = load.limit() > 0;
  std::string hottest = "-";
  if (!load.hot_keys().empty()) {
    hottest =
        fmt::format("{:>4} {}", ShareText(load.hot_keys(0).share()), HotKeyText(load.hot_keys(0)));
  }
  return {flow.table,
          std::string(flow.kind),
          limited ? fmt::format("{}{}", flow.provisioned ? "" : "max ", load.limit()) : "none",
          fmt::format("{:.1f}", load.units_per_second()),
          limited ? ShareText(load.units_per_second() / static_cast<double>(load.limit())) : "-",
          fmt::format("{:.1f}", load.throttled_per_second()),
          load.units() > 0 ? ShareText(load.rounding_share()) : "-",
          hottest};
}

// Every column but the last is ASCII.
void AppendAligned(const std::vector<Lines>& rows, Lines& lines) {
  std::vector<size_t> widths(rows.front().size());
  for (const Lines& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Lines& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i + 1 < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    line += row.back();
  }
}

std::string Sparkline(std::span<const float> history) {
  static constexpr std::array kMarks{"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const float peak = history.empty() ? 0 : std::ranges::max(history);
  std::string line;
  for (; history.size() >= kStepsInMark; history = history.subspan(kStepsInMark)) {
    const float value = std::ranges::max(history.first(kStepsInMark));
    line += kMarks[value > 0 ? static_cast<size_t>(std::ceil(value / peak * 8)) : 0];
  }
  return fmt::format("{}  peak {:.1f}", line, peak);
}

bool WasIdle(const v1::FlowLoad& load) {
  const auto is_zero = [](float rate) { return rate == 0; };
  return load.units() == 0 && load.throttled_requests() == 0 &&
         std::ranges::all_of(load.units_history(), is_zero) &&
         std::ranges::all_of(load.throttled_history(), is_zero);
}

void AppendDetail(const NamedFlow& flow, Lines& lines) {
  const v1::FlowLoad& load = flow.load;
  if (WasIdle(load)) return;
  lines.emplace_back();
  lines.push_back(fmt::format("{} {}s, the last five minutes", flow.table, flow.kind));
  const auto& units = load.units_history();
  const auto& throttled = load.throttled_history();
  lines.push_back("  units/s      " + Sparkline({units.data(), static_cast<size_t>(units.size())}));
  lines.push_back("  throttled/s  " +
                  Sparkline({throttled.data(), static_cast<size_t>(throttled.size())}));
  if (load.has_reserve()) {
    lines.push_back(fmt::format("  reserve      {:.0f} of {:.0f} units",
                                std::max(0.0, load.reserve().units()), load.reserve().max_units()));
  }
  if (load.hot_keys().empty()) return;
  std::vector<Lines> rows{{"  SHARE", "UNITS", "THROTTLED", "PARTITION", "KEY"}};
  for (const v1::HotKey& key : load.hot_keys()) {
    rows.push_back({"  " + ShareText(key.share()), fmt::format("{}", key.units()),
                    std::to_string(key.throttled_requests()), std::to_string(key.partition()),
                    HotKeyText(key)});
  }
  AppendAligned(rows, lines);
}

void AppendFindings(const std::vector<NamedFlow>& flows, Lines& lines) {
  bool first = true;
  for (const NamedFlow& flow : flows) {
    for (const std::string& finding : flow.load.findings()) {
      if (std::exchange(first, false)) lines.emplace_back();
      lines.push_back(fmt::format("{}: {}", flow.table, finding));
    }
  }
}

void AppendAccessKeys(const v1::DescribeLoadResponse& load, Lines& lines) {
  if (load.access_keys().empty()) return;
  std::vector<Lines> rows{
      {"ACCESS KEY", "SHARE", "READ UNITS", "WRITE UNITS", "THROTTLED", "NAME"}};
  for (const v1::AccessKeyLoad& key : load.access_keys()) {
    rows.push_back({key.key_id(), ShareText(key.share()), fmt::format("{}", key.read_units()),
                    fmt::format("{}", key.write_units()), std::to_string(key.throttled_requests()),
                    key.name().empty() ? "-" : WithControlsEscaped(key.name())});
  }
  lines.emplace_back();
  AppendAligned(rows, lines);
}

template <typename Range, typename ToJson>
std::string JsonList(const Range& elements, ToJson to_json) {
  Lines parts;
  for (const auto& element : elements) parts.push_back(to_json(element));
  return "[" + absl::StrJoin(parts, ",") + "]";
}

std::string HotKeyToJson(const v1::HotKey& key) {
  return fmt::format(R"({{"key":{},"truncated":{},"partition":{},"units":{},)"
                     R"("throttled_requests":{},"share":{}}})",
                     transfer::ItemToJson(key.key()), key.truncated(), key.partition(), key.units(),
                     key.throttled_requests(), key.share());
}

std::string FlowToJson(const v1::FlowLoad& load) {
  std::string json = fmt::format(
      R"({{"limit":{},"units_per_second":{},"throttled_per_second":{},"units":{},)"
      R"("throttled_requests":{},"rounding_share":{},"scan_share":{},"hot_keys":{},"findings":{})",
      load.limit(), load.units_per_second(), load.throttled_per_second(), load.units(),
      load.throttled_requests(), load.rounding_share(), load.scan_share(),
      JsonList(load.hot_keys(), HotKeyToJson), JsonList(load.findings(), transfer::JsonString));
  if (load.has_reserve()) {
    json += fmt::format(R"(,"reserve":{{"units":{},"max_units":{}}})", load.reserve().units(),
                        load.reserve().max_units());
  }
  if (!load.units_history().empty()) {
    json +=
        fmt::format(R"(,"units_history":[{}],"throttled_history":[{}])",
                    fmt::join(load.units_history(), ","), fmt::join(load.throttled_history(), ","));
  }
  return json + "}";
}

std::string TableLoadToJson(const v1::TableLoad& table) {
  return fmt::format(R"({{"table_name":{},"index_name":{},"provisioned":{},"read":{},"write":{}}})",
                     transfer::JsonString(table.table_name()),
                     transfer::JsonString(table.index_name()), table.provisioned(),
                     FlowToJson(table.read()), FlowToJson(table.write()));
}

std::string AccessKeyLoadToJson(const v1::AccessKeyLoad& key) {
  return fmt::format(R"({{"key_id":{},"name":{},"read_units":{},"write_units":{},)"
                     R"("throttled_requests":{},"share":{}}})",
                     transfer::JsonString(key.key_id()), transfer::JsonString(key.name()),
                     key.read_units(), key.write_units(), key.throttled_requests(), key.share());
}

// Lines that are safe for a terminal: a row for each flow, then the findings and the access keys.
// With `in_full`, the history, reserves and hot keys too.
std::vector<std::string> LoadReport(const v1::DescribeLoadResponse& load, bool in_full) {
  if (load.tables().empty()) return {"There are no tables."};
  Lines lines;
  for (const std::string& address : load.silent_nodes()) {
    lines.push_back(fmt::format("Node {} does not answer, so its part of the load is missing.",
                                WithControlsEscaped(transfer::JsonString(address))));
  }
  const std::vector<NamedFlow> flows = FlowsIn(load);
  std::vector<Lines> rows{
      {"TABLE", "KIND", "LIMIT", "UNITS/S", "USED", "THROTTLED/S", "ROUNDING", "HOTTEST KEY"}};
  for (const NamedFlow& flow : flows) rows.push_back(FlowRow(flow));
  AppendAligned(rows, lines);
  if (load.omitted_tables() > 0) {
    lines.push_back(fmt::format("... and {} with less demand", load.omitted_tables()));
  }
  const std::vector<NamedFlow> by_urgency = ThrottledFirst(flows);
  AppendFindings(by_urgency, lines);
  AppendAccessKeys(load, lines);
  if (in_full) {
    for (const NamedFlow& flow : by_urgency) AppendDetail(flow, lines);
  }
  return lines;
}

// One line.
std::string LoadToJson(const v1::DescribeLoadResponse& load) {
  return fmt::format(
      R"({{"tables":{},"omitted_tables":{},"silent_nodes":{},"history_step_seconds":{},)"
      R"("access_keys":{}}})",
      JsonList(load.tables(), TableLoadToJson), load.omitted_tables(),
      JsonList(load.silent_nodes(), transfer::JsonString), load.history_step_seconds(),
      JsonList(load.access_keys(), AccessKeyLoadToJson));
}

struct TopFlags {
  std::string table;
  bool once = false;
  bool json = false;
  Duration interval{};
  Remote remote;
};

// Near enough: the wide scripts begin at U+3000, whose first byte is 0xe3.
int ScreenColumnsOf(std::string_view line) {
  int columns = 0;
  for (const char byte : line) {
    if (!item::ContinuesCharacter(byte)) columns += static_cast<uint8_t>(byte) < 0xe3 ? 1 : 2;
  }
  return columns;
}

// Draws over the last screenful. Nothing is left changed, so any signal may end the process.
void Repaint(const std::vector<std::string>& lines) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3 || size.ws_col == 0) {
    size = {.ws_row = 24, .ws_col = 80};
  }
  std::string screen = "\x1b[H";
  int rows_left = size.ws_row - 2;
  for (const std::string& line : lines) {
    rows_left -= 1 + (ScreenColumnsOf(line) / size.ws_col);
    // Without the space, erasing would take the last character of a line that just fits.
    screen += (rows_left < 0 ? "... --once prints it all" : line) + " \x1b[K\n";
    if (rows_left < 0) break;
  }
  std::fputs((screen + "\x1b[J").c_str(), stdout);
}

// Goes on through a failure that may pass, once the first call has shown that the flags are right.
absl::Status ShowLive(const TopFlags& flags, client::Client& client,
                      const v1::DescribeLoadRequest& request,
                      absl::StatusOr<v1::DescribeLoadResponse> load) {
  while (load.ok() || client::DetailOf(load.status()).retryable()) {
    std::vector<std::string> lines{
        fmt::format("roundel top  {}  {}  Ctrl-C ends it", flags.remote.endpoint,
                    absl::FormatTime("%T", absl::Now(), absl::LocalTimeZone())),
        ""};
    if (load.ok()) {
      const std::vector<std::string> report = LoadReport(*load, !flags.table.empty());
      lines.insert(lines.end(), report.begin(), report.end());
    } else {
      lines.emplace_back("The router does not answer. Trying again.");
    }
    Repaint(lines);
    RETURN_IF_ERROR(OutputStatus());
    std::this_thread::sleep_for(flags.interval);
    load = client.DescribeLoad(request);
  }
  return Explain(load.status());
}

absl::Status RunTop(const TopFlags& flags) {
  client::Client client = flags.remote.Connect();
  v1::DescribeLoadRequest request;
  request.set_table_name(flags.table);
  ASSIGN_OR_RETURN(v1::DescribeLoadResponse load, Explain(client.DescribeLoad(request)));
  if (flags.json) {
    PrintLine(LoadToJson(load));
  } else if (flags.once || isatty(STDOUT_FILENO) == 0) {
    for (const std::string& line : LoadReport(load, !flags.table.empty())) PrintLine(line);
  } else {
    return ShowLive(flags, client, request, std::move(load));
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareTopCommand(Command& root) {
  Command& command =
      root.Subcommand("top", "Show what tables spend, and why they are throttled", R"(
  roundel top
  roundel top orders --once
  roundel top orders --json)");
  TopFlags& flags = command.Runs(RunTop);
  command.Flag("TABLE", Text(""), flags.table, "Only this one, with its history and hot keys");
  command.Switch("--once", flags.once, "Print once, as when the output is not a terminal");
  command.Switch("--json", flags.json, "Print JSON, once");
  command.Flag("--interval", Timeout(1h), flags.interval, "Between refreshes",
               Command::Default("2"));
  DeclareRemote(command, flags.remote);
}

}  // namespace roundel::cli
