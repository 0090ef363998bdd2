// For a command that has something to tidy up if it is stopped.
#pragma once

#include <absl/status/status.h>

namespace roundel {

// From now on the first SIGINT, and the first SIGTERM, is only noted.
void DeferInterruption();
// An error once either has come.
absl::Status InterruptionStatus();

}  // namespace roundel
