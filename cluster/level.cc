#include "cluster/level.h"

#include <fmt/format.h>

#include "base/status.h"

namespace roundel::cluster {

std::string ThisRelease() { return ROUNDEL_VERSION; }

absl::Status NeedsLevel(uint32_t level, std::string_view feature) {
  if (level >= kFeatureLevel) return absl::OkStatus();
  return Invalid(
      "{} needs level {}; upgrade every node and router, and run `roundel upgrade finish`", feature,
      kFeatureLevel);
}

std::string TooOld(uint32_t highest, uint32_t level) {
  return fmt::format(
      "the cluster has finished its upgrade to level {}, and this node or router runs only up to "
      "level {}; run a newer Roundel",
      level, highest);
}

}  // namespace roundel::cluster
