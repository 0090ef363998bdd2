// Where the catalog says that replicas are, and where they should be.
#pragma once

#include <set>
#include <vector>

#include "base/time.h"
#include "ring/planner.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

Duration DeadAfter(const wire::Settings& settings);
Duration ScrubInterval(const wire::Settings& settings);

// The catalog's group, and then the ring's. A group's id is its index.
std::vector<const wire::Partition*> GroupsOf(const wire::Cluster& cluster);
std::vector<wire::Partition*> GroupsOf(wire::Cluster& cluster);

// The node's replica of the group, be it one that is moving in; or null.
const wire::Placement* PlacementOn(const wire::Partition& group, NodeId node);
bool WasDecommissioned(const wire::Cluster& cluster, NodeId node);
bool WasGivenUp(const wire::Cluster& cluster, NodeId node);

// A group as the planner sees it.
ring::Group Outline(const wire::Partition& group);
// The moves that should begin now. PlannedMove::group is a group's id.
std::vector<ring::PlannedMove> DueMoves(const wire::Cluster& cluster,
                                        const std::set<NodeId>& suspects);

}  // namespace roundel::cluster
