#pragma once

#include <fmt/core.h>

#include <string_view>

namespace roundel {

enum class Severity { kInfo, kWarning, kError };

// Writes one line to standard error. Control characters are escaped, so that users' text cannot
// forge a line. Any thread may log. If a pipe stays full, the line is dropped.
void LogLine(Severity severity, std::string_view text);

// Drops lines that are less severe than `severity`.
void SetLogThreshold(Severity severity);

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(Severity::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogWarning(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(Severity::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

// Ends the process at once with status 1, for a fault outside our code that makes going on unsafe.
[[noreturn]] void Fatal(std::string_view reason);

}  // namespace roundel
