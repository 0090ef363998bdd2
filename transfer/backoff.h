#pragma once

#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include "base/time.h"

namespace roundel::transfer {

enum class Setback { kFinal, kThrottled, kOutage };

// Takes DynamoDB's name for an error.
bool IsThrottling(std::string_view error);

// Paces the attempts of one request. A transfer is expected to outrun a table's rates, so it waits
// for as long as it is throttled, but for an outage only until the timeout.
class Backoff {
 public:
  struct Policy {
    bool retry = true;
    Duration timeout{};
  };

  Backoff(Policy policy, std::stop_token stop) : policy_(policy), stop_(std::move(stop)) {}

  // Sleeps for at least `advised` and returns true, unless there is to be no further attempt.
  bool Wait(Setback setback, Duration advised = {});

 private:
  Policy policy_;
  std::stop_token stop_;
  Duration ceiling_ = 10ms;
  std::optional<Instant> outage_start_;
};

}  // namespace roundel::transfer
