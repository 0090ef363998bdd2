#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

namespace roundel::cli {

// Runs a user's command in `sh`, with `records` on its standard input, and waits for it. Succeeds
// only if the command has taken them: it exited with 0, and did not stop reading part of the way.
absl::Status RunShellHandler(const std::string& command, std::string_view records);

}  // namespace roundel::cli
