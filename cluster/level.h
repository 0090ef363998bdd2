// A level says what nodes may send and store. A cluster keeps its level while its processes are
// replaced one by one, so any of them can go back, until `roundel upgrade finish` raises it.
#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace roundel::cluster {

// This release runs at every level from 1 to this one.
inline constexpr uint32_t kHighestLevel = 2;
// From this one on, partitions split and idle groups go quiet.
inline constexpr uint32_t kSplitLevel = 2;
// From this one on, there is every feature that release 0.1.0 lacks.
inline constexpr uint32_t kFeatureLevel = 2;

// Where such a feature is switched on. Below that level it fails with InvalidArgument, and says
// that `feature`, such as "A key's expiry", needs the upgrade to be finished.
absl::Status NeedsLevel(uint32_t level, std::string_view feature);

// Such as "0.2.0".
std::string ThisRelease();

// Release 0.1.0 states neither its level nor its name.
constexpr uint32_t LevelOf(uint32_t stated) { return std::max(stated, 1U); }
inline std::string ReleaseOf(const std::string& stated) {
  return stated.empty() ? "0.1.0" : stated;
}

// Why a process that runs at no higher level than `highest` has no place in a cluster at `level`.
std::string TooOld(uint32_t highest, uint32_t level);

}  // namespace roundel::cluster
