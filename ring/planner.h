// Which replicas should move, as hosts come and go.
#pragma once

#include <optional>
#include <vector>

#include "ring/placement.h"

namespace roundel::ring {

// `from` is zero for a group that gains a replica, and `to` for one that only loses one.
struct Move {
  NodeId from;
  NodeId to;
};

struct Group {
  Token first;
  std::vector<NodeId> replicas;
  std::optional<Move> under_way;
};

struct PlannedMove {
  // An index into the groups.
  size_t group;
  Move move;
};

// The moves to begin now, given those under way. Asked again as they end, it comes to rest with
// every group whole, in as many zones as there are, and the hosts as even as the zones allow.
//
// Repairs come first, and evening out waits while any host is suspect. A replica goes only from a
// fullest host to an emptiest, so hardly any moves twice; among equals, the consistent-hash ring
// decides. A group has one move at a time, and a host a few incoming.
std::vector<PlannedMove> PlanMoves(const std::vector<Host>& hosts,
                                   const std::vector<Group>& groups);

// Reorders each group's replicas so that the first ones, the preferred leaders, are evenly spread.
// Says whether it changed any.
bool SpreadLeaders(std::vector<Group>& groups);

}  // namespace roundel::ring
