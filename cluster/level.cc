#include "cluster/level.h"

#include <fmt/format.h>

namespace roundel::cluster {

std::string ThisRelease() { return ROUNDEL_VERSION; }

std::string TooOld(uint32_t highest, uint32_t level) {
  return fmt::format(
      "the cluster has finished its upgrade to level {}, and this node or router runs only up to "
      "level {}; run a newer Roundel",
      level, highest);
}

}  // namespace roundel::cluster
