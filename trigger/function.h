// The user's code, to which `trigger run` and `watch --exec` hand records.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/time.h"

namespace roundel::trigger {

struct Invocation {
  absl::Status status;
  // If not, the failure is none of the records' doing: the function is down, busy or misnamed.
  bool reached = true;
  std::string answer;
};

// Calls the function with `input`, and waits for it. A `stop` ends the call, and fails it. Any
// thread may use it.
using Function = std::function<Invocation(std::string_view input, const std::stop_token& stop)>;

// Posts to an http or https URL, on a new connection each time. `headers` are by names in lower
// case. No call is silent for longer than `timeout`.
absl::StatusOr<Function> FunctionAtUrl(std::string_view url,
                                       std::map<std::string, std::string> headers,
                                       Duration timeout);

enum class CommandOutput : uint8_t {
  // It writes to our standard output, and shares our terminal and its signals.
  kPassedOn,
  // What it writes is also its answer. It runs in a process group of its own, which a stop kills.
  kAnswer,
};

// Runs a command in bash, with the input on its standard input. That fails if any part of a
// pipeline does, or if the command has evidently stopped reading part of the way.
absl::StatusOr<Function> FunctionOfCommand(std::string command, CommandOutput output);

}  // namespace roundel::trigger
