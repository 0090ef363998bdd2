#include "base/log.h"

#include <absl/strings/escaping.h>
#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace roundel {
namespace {

spdlog::logger& Logger() {
  // Never destroyed: other threads may log while the process exits.
  static auto* const logger = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum LevelOf(Severity severity) {
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

std::string EscapeControls(std::string_view text) {
  std::string escaped;
  for (const char& c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      escaped += absl::CHexEscape({&c, 1});
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

void LogLine(Severity severity, std::string_view text) {
  if (!Logger().should_log(LevelOf(severity))) return;
  // A reader that has stopped costs one short wait, and then only the lines.
  constexpr int kPatienceMillis = 100;
  static std::atomic<size_t> dropped = 0;
  pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&output, 1, dropped == 0 ? kPatienceMillis : 0) == 0) {
    ++dropped;
    return;
  }
  std::string line = EscapeControls(text);
  if (const size_t lines = dropped.exchange(0); lines > 0) {
    line += fmt::format(" ({} earlier lines were dropped, since nothing read them)", lines);
  }
  Logger().log(LevelOf(severity), spdlog::string_view_t(line));
}

void SetLogThreshold(Severity severity) { Logger().set_level(LevelOf(severity)); }

void Fatal(std::string_view reason) {
  LogLine(Severity::kError, reason);
  std::_Exit(1);
}

}  // namespace roundel
