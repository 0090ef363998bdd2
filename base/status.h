#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace roundel {

// The status's message. Debian's absl::string_view is not std::string_view.
inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// Puts what was being attempted before the message, keeping the code and payloads.
absl::Status WithContext(const absl::Status& status, std::string_view attempt);

template <typename... Args>
absl::Status Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace roundel

// The CO_ forms are for coroutines.
#define RETURN_IF_ERROR(expression) ROUNDEL_IF_ERROR(return, expression)
#define CO_RETURN_IF_ERROR(expression) ROUNDEL_IF_ERROR(co_return, expression)
#define ASSIGN_OR_RETURN(target, ...) \
  ROUNDEL_ASSIGN_OR(return, ROUNDEL_JOIN(result_, __LINE__), target, __VA_ARGS__)
#define CO_ASSIGN_OR_RETURN(target, ...) \
  ROUNDEL_ASSIGN_OR(co_return, ROUNDEL_JOIN(result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are keywords and declarations.
#define ROUNDEL_IF_ERROR(leave, expression)         \
  do {                                              \
    absl::Status status_of_step = expression;       \
    if (!status_of_step.ok()) leave status_of_step; \
  } while (false)
#define ROUNDEL_ASSIGN_OR(leave, result, target, ...) \
  auto result = __VA_ARGS__;                          \
  if (!result.ok()) leave std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ROUNDEL_JOIN(a, b) ROUNDEL_JOIN_EXPANDED(a, b)
#define ROUNDEL_JOIN_EXPANDED(a, b) a##b
