#pragma once

#include <chrono>
#include <cstdint>

namespace roundel {

using Duration = std::chrono::nanoseconds;
// A reading of a steady clock. It means nothing to another process.
using Instant = std::chrono::steady_clock::time_point;
// For people to read. Nothing's safety depends on it.
using WallTime = std::chrono::system_clock::time_point;

using namespace std::chrono_literals;

inline int64_t UnixMillis(WallTime time) { return time.time_since_epoch() / 1ms; }
inline WallTime FromUnixMillis(int64_t millis) {
  return WallTime(std::chrono::milliseconds(millis));
}
inline int64_t UnixMicros(WallTime time) { return time.time_since_epoch() / 1us; }

inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace roundel
