#pragma once

#include <string>
#include <vector>

#include "tests/sim/cluster.h"

namespace roundel::sim {

// Runs the world for `duration` under a random choice of the kinds of fault. They overlap, and each
// ends by itself within seconds. The tally counts each kind under its name.
void InjectFaults(Cluster& cluster, Duration duration);

// Mends what can be mended, and runs the world until pauses and drains are over too.
void EndFaults(Cluster& cluster);

std::vector<std::string> FaultNames();

}  // namespace roundel::sim
