#include <absl/time/clock.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/top_report.h"
#include "item/utf8.h"

namespace roundel::cli {
namespace {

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
