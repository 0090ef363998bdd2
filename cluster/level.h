// A level says what nodes may send and store. A cluster keeps its level while its processes are
// replaced one by one, so any of them can go back, until `roundel upgrade finish` raises it.
#pragma once

#include <algorithm>
#include <cstdint>

namespace roundel::cluster {

// This release runs at every level from 1 to this one.
inline constexpr uint32_t kHighestLevel = 2;

// Release 0.1.0 states no level.
constexpr uint32_t LevelOf(uint32_t stated) { return std::max(stated, 1U); }

}  // namespace roundel::cluster
