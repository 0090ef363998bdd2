#include "node/catalog/ring_change.h"

#include <algorithm>

#include "cluster/layout.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

wire::Partition* FindGroupIn(wire::Cluster& cluster, uint64_t id) {
  const std::vector<wire::Partition*> groups = cluster::GroupsOf(cluster);
  return id < groups.size() ? groups[id] : nullptr;
}

}  // namespace

wire::Reply EvaluateDecommission(const std::string& address, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  bool found = false;
  size_t remaining = 0;
  for (wire::Member& member : *cluster.mutable_members()) {
    if (member.address() == address) {
      found = true;
      member.set_leaving(true);
    }
    if (!member.leaving() && !member.dead()) ++remaining;
  }
  if (!found) {
    return ReplyOf(wire::INVALID,
                   "No member has that address. `roundel status` lists those that there are");
  }
  if (remaining < ring::kReplicas) {
    return ReplyOf(
        wire::IN_USE,
        fmt::format("Too few nodes would remain: {} live, for {} replicas. Add a node first",
                    remaining, ring::kReplicas));
  }
  edit.PutCluster(cluster);
  return {};
}

wire::Reply EvaluateEndMove(const wire::CatalogChange::EndMove& end, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Partition* group = FindGroupIn(cluster, end.partition());
  if (group == nullptr || group->epoch() != end.epoch() || !group->has_move()) return {};

  // The newcomer takes the other's place in the order, and with it any claim to lead.
  std::vector<wire::Placement> placements(group->replicas().begin(), group->replicas().end());
  placements.insert(
      std::ranges::find(placements, group->move().remove(), &wire::Placement::replica),
      group->move().add());
  group->clear_replicas();
  for (const wire::Placement& placement : placements) {
    if (std::ranges::count(end.replicas(), placement.replica()) > 0) {
      *group->add_replicas() = placement;
    }
  }
  group->clear_move();
  group->set_epoch(group->epoch() + 1);
  edit.PutCluster(cluster);
  return {};
}

// The replica is only removed. The group then grows again like any that lacks one. A move that is
// under way may be copying it, and is cancelled first. The reply is IN_USE until the replica has
// gone.
wire::Reply EvaluateRebuild(const wire::CatalogChange::RebuildReplica& rebuild, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Partition* group = FindGroupIn(cluster, rebuild.partition());
  if (group == nullptr ||
      (group->move().add().replica() != rebuild.replica() &&
       std::ranges::count(group->replicas(), rebuild.replica(), &wire::Placement::replica) == 0)) {
    return {};
  }
  if (!group->has_move() && std::cmp_greater_equal(group->replicas_size(), ring::kReplicas)) {
    group->mutable_move()->set_remove(rebuild.replica());
  } else if (group->move().has_add() && !group->move().cancelled()) {
    group->mutable_move()->set_cancelled(true);
  } else {
    return ReplyOf(wire::IN_USE);
  }
  group->set_epoch(group->epoch() + 1);
  edit.PutCluster(cluster);
  return ReplyOf(wire::IN_USE);
}

}  // namespace roundel::node
