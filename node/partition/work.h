// How long it takes to serve a request, reckoned before that is done. The unit is the time to copy
// one byte of a row. It is an upper bound: most items are strings, which decode as fast as they
// copy.
#pragma once

#include <cstdint>

namespace roundel::node::work {

// To find a row.
inline constexpr uint64_t kRow = 256;
// For each byte of an item or an expression. Each operand of a condition adds one.
inline constexpr uint64_t kDecoding = 8;
inline constexpr uint64_t kUpdating = 16;

// To measure a distance to a vector that is in memory, and to read and decode its row.
constexpr uint64_t OfDistance(uint64_t dimensions) { return kRow + (sizeof(float) * dimensions); }
constexpr uint64_t OfVectorRow(uint64_t bytes) { return kDecoding * (kRow + bytes); }

// On the bulk loop, tables take turns after this many times what a request may do on Raft's.
inline constexpr uint64_t kSliceFactor = 8;

}  // namespace roundel::node::work
