// How every output writes a moment.
#pragma once

#include <absl/time/time.h>

#include <string>

namespace roundel {

enum class Precision { kSeconds, kMillis, kMicros };

// RFC 3339 in UTC, such as "2027-01-01T09:30:00.250Z". Trailing zeros stay, so that times line up
// in a column and sort as text.
std::string TimeToText(absl::Time time, Precision precision);

}  // namespace roundel
