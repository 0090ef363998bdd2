// Which replicas should move and which partitions should split, as hosts, data and load change.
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

// What a replica asks of its host.
struct Weight {
  // One for being there, and more for its bytes.
  int64_t size = 1;
  // Capacity units a second.
  int64_t load = 0;
};

struct Group {
  Token first;
  Token last;
  std::vector<NodeId> replicas;
  // An empty move stands for anything else that the group is busy with.
  std::optional<Move> under_way;
  Weight weight;
};

struct PlannedMove {
  // An index into the groups.
  size_t group;
  Move move;
};

// The moves to begin now, given those under way. Asked again as they end, it comes to rest with
// every group whole, in as many zones as there are, and the hosts as even as the zones allow.
//
// Repairs come first, and evening out waits while any host is suspect, or unless `even_out` is set.
// Hot groups go where there is least load, and the others where there is least data. A replica goes
// only from a fullest host to an emptiest, so hardly any moves twice; among equals, the
// consistent-hash ring decides. A group has one move at a time, and a host a few incoming.
std::vector<PlannedMove> PlanMoves(const std::vector<Host>& hosts, const std::vector<Group>& groups,
                                   bool even_out = true);

// Reorders each group's replicas so that the first ones, the preferred leaders, are evenly spread:
// those of hot groups by load, and the others by number. Says whether it changed any.
bool SpreadLeaders(std::vector<Group>& groups);

// A partition that is to be split has this Weight::size, or more.
inline constexpr int64_t kSplitWeight = 65;
// There are no merges, and every change to the ring sends all of it to every node and router.
inline constexpr size_t kMostPartitions = 16'384;

struct PlannedSplit {
  size_t group;
  // Whether it is its load that is to be halved, and not its bytes.
  bool by_load = false;
};

// The groups that should split, most urgent first: those that are too large, those with too much of
// the load, and the widest while there are fewer groups than the cluster has event `loops`. Of the
// groups, `splitting` are being split already. One that is busy, or has a single token, never is.
std::vector<PlannedSplit> PlanSplits(const std::vector<Group>& groups, size_t splitting,
                                     size_t loops);

}  // namespace roundel::ring
