// Runs the simulation over a range of seeds and prints what happened.

#include "tests/base/soak.h"
#include "tests/raft/simulation.h"

int main(int argc, char** argv) {
  roundel::raft::Tally tally;
  return roundel::Soak(
      argc, argv, [&](uint64_t seed) { return roundel::raft::Simulate(seed, tally); },
      [&] { return roundel::raft::ListCounts(tally); });
}
