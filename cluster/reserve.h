#pragma once

#include <algorithm>
#include <cstdint>

#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

// How many seconds' worth of its rates a table may save up. A rate is per second, so every table
// may spend a second's worth at once.
inline uint32_t ReserveSeconds(const wire::Throughput& throughput, const wire::Settings& settings) {
  return throughput.provisioned() ? std::max(settings.burst_seconds(), 1U) : 1;
}

}  // namespace roundel::cluster
