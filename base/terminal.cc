#include "base/terminal.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

namespace roundel {
namespace {

// So that users' text neither breaks a line nor drives the terminal.
std::string WithoutControls(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(plain, absl::ascii_iscntrl, ' ');
  return plain;
}

std::mutex terminal_mutex;
std::string status_line;  // Guarded by terminal_mutex.

// Clears the status line for as long as it lives.
class StatusLineAside {
 public:
  StatusLineAside() {
    if (!status_line.empty()) std::fputs("\r\x1b[K", stderr);
  }
  ~StatusLineAside() { std::fputs(status_line.c_str(), stderr); }

 private:
  std::lock_guard<std::mutex> lock_{terminal_mutex};
};

}  // namespace

void PrintLine(std::string_view line) {
  const StatusLineAside aside;
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
  std::fflush(stdout);
}

void PrintColumns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:<{}}  ", WithoutControls(row[i]), widths[i]);
    }
    absl::StripTrailingAsciiWhitespace(&line);
    PrintLine(line);
  }
}

void PrintNote(std::string_view text) {
  const StatusLineAside aside;
  std::fputs(fmt::format("roundel: {}\n", WithoutControls(text)).c_str(), stderr);
}

void ShowStatusLine(std::string_view text) {
  const StatusLineAside aside;
  status_line = WithoutControls(text);
}

absl::Status OutputStatus() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return absl::DataLossError("cannot write to standard output, so the results are incomplete");
}

}  // namespace roundel
