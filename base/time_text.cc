#include "base/time_text.h"

#include <array>

namespace roundel {

std::string TimeToText(absl::Time time, Precision precision) {
  static constexpr std::array kFormats = {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%E3SZ",
                                          "%Y-%m-%dT%H:%M:%E6SZ"};
  return absl::FormatTime(kFormats.at(static_cast<size_t>(precision)), time, absl::UTCTimeZone());
}

}  // namespace roundel
