#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

namespace roundel::cli {

// Runs a user's command in bash, with `records` on its standard input, and waits for it. It fails
// if any part of a pipeline does, or if the command has evidently stopped reading part of the way.
absl::Status RunShellHandler(const std::string& command, std::string_view records);

}  // namespace roundel::cli
