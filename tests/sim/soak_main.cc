// Simulates a cluster for each of a range of seeds, and prints what happened.

#include "tests/base/soak.h"
#include "tests/sim/simulation.h"

int main(int argc, char** argv) {
  roundel::sim::Tally tally;
  const auto simulate = [&](uint64_t seed) {
    const roundel::sim::Report report = roundel::sim::Simulate(seed);
    for (const auto& [name, times] : report.tally) tally[name] += times;
    return report.verdict.ok() ? "" : report.verdict.ToString();
  };
  return roundel::Soak(argc, argv, simulate, [&] { return tally; });
}
