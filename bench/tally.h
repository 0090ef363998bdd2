#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/time.h"
#include "bench/histogram.h"
#include "bench/workload.h"

namespace roundel::bench {

// What became of the operations of some stretch of time.
struct Tally {
  struct Error {
    uint64_t count = 0;
    std::string first_message;
  };

  void CountError(const std::string& name, const std::string& message, uint64_t count = 1);
  // Appends the stretch that follows.
  void Merge(const Tally& later);

  // Of the operations that succeeded.
  Histogram Latency() const;
  double Throughput() const;
  uint64_t Failed() const;

  Duration elapsed{};
  std::array<Histogram, kKindNames.size()> latency_by_kind;
  uint64_t throttled = 0;
  std::map<std::string, Error> errors;
  // Scheduled, but still waiting for a slot when time ran out.
  uint64_t unsent = 0;
  double read_units = 0;
  double write_units = 0;
  // Of a whole run with a subscriber.
  Histogram stream_lag;
  Histogram stream_lag_after_answer;
};

}  // namespace roundel::bench
