// What nodes and routers agree on about a table's recent load.
#pragma once

#include <cstddef>

#include "base/time.h"

namespace roundel::cluster {

inline constexpr Duration kLoadStep = 2s;
inline constexpr int kLoadHistorySteps = 150;
inline constexpr size_t kMostHotKeys = 10;
// In a description of all tables, which has one hot key for each.
inline constexpr size_t kMostLoadsListed = 1000;

}  // namespace roundel::cluster
