#pragma once

#include <string>

#include "bench/bench.h"
#include "bench/tally.h"
#include "bench/workload.h"

namespace roundel::bench {

// Each ends with a newline.
std::string ProgressLine(Duration since_start, const Tally& recent);
std::string TableReport(const Options& options, const Workload& workload, const Tally& tally);
std::string JsonReport(const Options& options, const Workload& workload, const Tally& tally);

}  // namespace roundel::bench
