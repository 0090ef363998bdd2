// Where a new cluster's partitions begin, end and live.
#pragma once

#include <cstdint>
#include <string>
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

inline constexpr size_t kReplicas = 3;

enum class Standing : uint8_t {
  kSound,
  // It keeps what it has, and takes no more.
  kFull,
  // It has gone quiet, and may be back.
  kSuspect,
  // These two give up what they have.
  kLeaving,
  kDead,
};

struct Host {
  NodeId id;
  // Hosts without a zone fail independently of all others.
  std::string zone;
  // Only the planner heeds it.
  Standing standing = Standing::kSound;
};

struct Partition {
  Token first;
  Token last;
  // kReplicas of the hosts, or all if there are fewer. The first is the preferred leader.
  std::vector<NodeId> replicas;
};

// Cuts the ring into `count` equal ranges and places them. Each goes to the hosts that follow it
// on a consistent-hash ring of virtual nodes, passing over those that already have more than the
// others, and over zones that it already has while there are more to be had. The result does not
// depend on the order of `hosts`.
std::vector<Partition> Place(const std::vector<Host>& hosts, size_t count);

}  // namespace roundel::ring
