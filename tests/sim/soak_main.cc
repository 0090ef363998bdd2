// Simulates a cluster for each of a range of seeds, and prints what happened.

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <csignal>
#include <cstdint>
#include <cstdio>

#include "tests/sim/simulation.h"

namespace {

uint64_t current_seed = 0;

// A failed CHECK aborts, and is of little use without its seed.
void NameSeed(int /*signal*/) { fmt::print(stderr, "seed {}: aborted\n", current_seed); }

}  // namespace

int main(int argc, char** argv) {
  uint64_t first = 0;
  uint64_t count = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &first) || !absl::SimpleAtoi(argv[2], &count)) {
    fmt::print(stderr, "usage: sim_soak FIRST_SEED COUNT\n");
    return 2;
  }
  std::signal(SIGABRT, NameSeed);

  roundel::sim::Tally tally;
  uint64_t failures = 0;
  for (current_seed = first; current_seed - first < count; ++current_seed) {
    const roundel::sim::Report report = roundel::sim::Simulate(current_seed);
    for (const auto& [name, times] : report.tally) tally[name] += times;
    if (report.verdict.ok()) continue;
    ++failures;
    fmt::print(stderr, "seed {}: {}\n", current_seed, report.verdict.ToString());
  }
  for (const auto& [name, total] : tally) fmt::print("{:>12} {}\n", total, name);
  fmt::print("{} of {} seeds failed\n", failures, count);
  return failures == 0 ? 0 : 1;
}
