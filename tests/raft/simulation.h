#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/raft/group.h"

namespace roundel::raft {

// A fault that Raft is not meant to survive, to show that the checks can fail.
enum class Sabotage : uint8_t {
  kNone,
  kLyingDisks,        // Report syncs that a power cut undoes.
  kUnconfirmedReads,  // Whoever thinks that it leads serves reads at once.
  kNoHealing,         // Crashed replicas stay down.
};

// Runs a group through thousands of random steps and faults, heals it, and expects it to serve
// again. The seed fixes everything. Gives the first violation, or nothing.
std::string Simulate(uint64_t seed, Tally& tally, Sabotage sabotage = Sabotage::kNone);

std::vector<std::pair<std::string_view, uint64_t>> ListCounts(const Tally& tally);

}  // namespace roundel::raft
