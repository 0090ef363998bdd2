// Where the catalog says that replicas are, and where they should be.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/time.h"
#include "ring/planner.h"
#include "roundel/wire/request.pb.h"

namespace roundel::cluster {

Duration DeadAfter(const wire::Settings& settings);
Duration ScrubInterval(const wire::Settings& settings);
// What users may set, not what the catalog takes.
inline constexpr uint64_t kLeastSplitSize = 1 << 20;
uint64_t SplitSize(const wire::Settings& settings);
wire::Settings Changed(wire::Settings settings, const wire::CatalogChange::ChangeSettings& change);

// The catalog's group, and then the ring's, each followed by any child that it is splitting off.
std::vector<const wire::Partition*> GroupsOf(const wire::Cluster& cluster);
std::vector<wire::Partition*> GroupsOf(wire::Cluster& cluster);
// Null if there is none.
wire::Partition* FindGroupIn(wire::Cluster& cluster, PartitionId id);
// How many partitions the cluster was founded with.
int FoundingPartitions(const wire::Cluster& cluster);

// The partition of the founding that this one is, or descends from.
inline PartitionId OriginOf(const wire::Partition& group) {
  return {group.has_birth() ? group.birth().origin() : group.id()};
}
// Whether this is the plan of a child that has yet to join the ring.
inline bool IsPendingChild(const wire::Partition& plan) {
  return plan.has_birth() && plan.birth().shard() == 0;
}

// Plans the split of one of the cluster's partitions, which must have no move or split.
void BeginSplit(wire::Cluster& cluster, wire::Partition& parent, wire::Split::By by);
// Puts the child in the ring, if that is still to be done. `born` is what its replicas know of it.
void FinishSplit(wire::Cluster& cluster, const wire::Partition& born, WallTime now,
                 TableId last_stream);

// The node's replica of the group, be it one that is moving in; or null.
const wire::Placement* PlacementOn(const wire::Partition& group, NodeId node);
bool WasDecommissioned(const wire::Cluster& cluster, NodeId node);
bool WasGivenUp(const wire::Cluster& cluster, NodeId node);

// What the partitions' leaders have said of them.
using Loads = std::map<PartitionId, wire::PartitionLoad>;

// The ring as the planner sees it. A partition that `loads` lacks counts as of average size.
std::vector<ring::Group> OutlineRing(const wire::Cluster& cluster, const Loads& loads);
// What should begin now. In these, `group` is a group's id.
std::vector<ring::PlannedMove> DueMoves(const wire::Cluster& cluster, const Loads& loads,
                                        const std::set<NodeId>& suspects, bool even_out = true);
std::vector<ring::PlannedSplit> DueSplits(const wire::Cluster& cluster, const Loads& loads,
                                          const std::set<NodeId>& suspects);

}  // namespace roundel::cluster
