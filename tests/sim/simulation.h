#pragma once

#include <absl/status/status.h>

#include <cstdint>

#include "tests/sim/world.h"

namespace roundel::sim {

struct Report {
  absl::Status verdict;
  Tally tally;
  uint64_t digest = 0;
};

// Runs a cluster of a random shape under workloads and faults, lets it recover, and checks what the
// clients saw and that the replicas agree.
Report Simulate(uint64_t seed);

}  // namespace roundel::sim
