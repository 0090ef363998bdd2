#include "ring/virtual_nodes.h"

#include <xxhash.h>

#include <algorithm>
#include <string>

#include "base/bytes.h"

namespace roundel::ring {

VirtualNodes::VirtualNodes(NodeId host) {
  constexpr uint64_t kPoints = 64;
  std::string id;
  AppendFixed64(id, host.value);
  for (uint64_t i = 0; i < kPoints; ++i) {
    points_.push_back(XXH3_64bits_withSeed(id.data(), id.size(), i));
  }
  std::ranges::sort(points_);
}

uint64_t VirtualNodes::DistanceFrom(Token start) const {
  const auto next = std::ranges::lower_bound(points_, start.value);
  return (next != points_.end() ? *next : points_.front()) - start.value;
}

}  // namespace roundel::ring
