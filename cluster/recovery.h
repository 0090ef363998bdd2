// What routers and nodes both know of point-in-time recovery (docs/recovery.md).
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "base/time.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

// A place in a table's history, in Unix microseconds.
using Stamp = int64_t;
inline constexpr Stamp kEndOfTime = std::numeric_limits<Stamp>::max();

inline constexpr std::chrono::seconds kLongestRecoveryPeriod = std::chrono::days(35);
// A time that is only so far ahead is waited for. Clients' clocks are a little off, and AWS's SDKs
// deal in whole seconds.
inline constexpr Stamp kNearFuture = 1s / 1us;

inline bool HasRecovery(const wire::Table& entry) { return entry.recovery().id() != 0; }
// Whether it has recovery, and some partition may not know yet.
inline bool IsOpeningWindow(const wire::Table& entry) {
  return HasRecovery(entry) && entry.recovery().earliest() == 0;
}

// The times that may be asked for. Both ends are included.
struct Window {
  Stamp earliest = 0;
  Stamp latest = 0;
};

// For a table whose window is open, or the backup that a deleted one has become.
Window WindowOf(const wire::Table& entry, Stamp now);

// The name that the entry of a table with recovery takes once the table is deleted.
std::string NameWhenDeleted(const wire::Table& entry);

// Such as "2027-01-01T09:30:00.250000Z".
std::string StampToText(Stamp stamp);
std::string NoRecoveryMessage(const wire::Table& entry);
std::string OutsideWindowMessage(const wire::Table& entry, Window window, Stamp time);

}  // namespace roundel::cluster
