#pragma once

#include <cstdint>
#include <vector>

#include "base/id.h"

namespace roundel::ring {

// The points at which one host stands on the consistent-hash ring.
class VirtualNodes {
 public:
  explicit VirtualNodes(NodeId host);

  // How far a walk round the ring from `start` goes before it meets the host.
  uint64_t DistanceFrom(Token start) const;

 private:
  std::vector<uint64_t> points_;  // Sorted.
};

}  // namespace roundel::ring
