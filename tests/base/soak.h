// The main function of a program that runs a simulation over a range of seeds.
#pragma once

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>

namespace roundel {

// `simulate(seed)` says what went wrong, or nothing. `counts()` gives names and totals to print.
int Soak(int argc, char** argv, const auto& simulate, const auto& counts) {
  uint64_t first = 0;
  uint64_t count = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &first) || !absl::SimpleAtoi(argv[2], &count)) {
    fmt::print(stderr, "usage: {} FIRST_SEED COUNT\n", argv[0]);
    return 2;
  }
  static uint64_t seed = 0;
  // A failed CHECK aborts, and is of little use without its seed.
  std::signal(SIGABRT, [](int /*signal*/) { fmt::print(stderr, "seed {}: aborted\n", seed); });

  uint64_t failures = 0;
  for (seed = first; seed - first < count; ++seed) {
    const std::string fault = simulate(seed);
    if (fault.empty()) continue;
    ++failures;
    fmt::print(stderr, "seed {}: {}\n", seed, fault);
  }
  for (const auto& [name, total] : counts()) fmt::print("{:>12} {}\n", total, name);
  fmt::print("{} of {} seeds failed\n", failures, count);
  return failures == 0 ? 0 : 1;
}

}  // namespace roundel
