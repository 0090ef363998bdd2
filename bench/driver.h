// When requests are sent, and how they are timed.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <limits>

#include "base/time.h"
#include "bench/tally.h"
#include "bench/target.h"
#include "bench/workload.h"

namespace roundel::bench {

struct Pace {
  size_t slots = 1;
  // Operations a second. Each is due at a fixed time and is timed from then, however long it has to
  // wait for a slot. At zero, an operation starts as soon as a slot is free.
  double rate = 0;
  Duration duration{};
  uint64_t max_operations = std::numeric_limits<uint64_t>::max();
  // How long after `duration` an operation that was due within it may still start.
  Duration grace{};
};

// Applies the load and waits for its last answer. `progress` gets each second's tally. A read that
// finds no item fails, unless it is an `eventual` read of a key that this load inserted.
Tally Drive(Target& target, Generator& generator, const Pace& pace, bool eventual,
            const std::function<void(const Tally&)>& progress);

// Writes an item under each of the generator's preloaded keys, and tells `progress` each second how
// many are done. It waits out throttling, unless that lets nothing through for `patience`.
absl::Status Preload(Target& target, Generator& generator, size_t slots, Duration patience,
                     const std::function<void(uint64_t)>& progress);

}  // namespace roundel::bench
