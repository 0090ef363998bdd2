#include "node/catalog/ring_change.h"

#include <algorithm>

#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/replica/call.h"

namespace roundel::node {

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
  wire::Partition* group = cluster::FindGroupIn(cluster, {end.partition()});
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

wire::Reply EvaluateBeginSplit(PartitionId id, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Partition* parent = cluster::FindGroupIn(cluster, id);
  if (cluster.level() < cluster::kSplitLevel) {
    return ReplyOf(wire::IN_USE, "Partitions split only after `roundel upgrade finish`");
  }
  if (parent == nullptr || id == cluster::kCatalogGroup || cluster::IsPendingChild(*parent)) {
    return ReplyOf(wire::INVALID, fmt::format("There is no partition {}", id));
  }
  if (parent->first_token() == parent->last_token()) {
    return ReplyOf(wire::INVALID,
                   fmt::format("Partition {} holds one partition key, which cannot be split", id));
  }
  if (parent->has_move() || parent->has_split()) {
    return ReplyOf(wire::IN_USE, fmt::format("Partition {} is {}; try again when that is over", id,
                                             parent->has_move() ? "moving" : "being split"));
  }
  if (cluster::GroupsOf(cluster).size() > ring::kMostPartitions) {
    return ReplyOf(wire::LIMIT_EXCEEDED,
                   fmt::format("A cluster has at most {} partitions", ring::kMostPartitions));
  }
  cluster::BeginSplit(cluster, *parent, wire::Split::BYTES);
  edit.PutCluster(cluster);
  wire::Reply reply;
  reply.set_partition(parent->split().child().id());
  reply.mutable_catalog_update()->set_version(edit.version());
  return reply;
}

wire::Reply EvaluateEndSplit(const wire::CatalogChange::EndSplit& end, WallTime now,
                             CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  const PartitionId id{end.has_child() ? end.child().id() : end.parent()};
  wire::Partition* group = cluster::FindGroupIn(cluster, id);
  if (group != nullptr && end.has_child() && cluster::IsPendingChild(*group)) {
    cluster::FinishSplit(cluster, end.child(), now, edit.last_id());
  } else if (group != nullptr && group->has_split() && group->epoch() == end.epoch()) {
    group->clear_split();
    group->set_epoch(group->epoch() + 1);
  } else {
    return {};
  }
  edit.PutCluster(cluster);
  return {};
}

// The replica is only removed. The group then grows again like any that lacks one. A move that is
// under way may be copying it, and is cancelled first. The reply is IN_USE until the replica has
// gone.
wire::Reply EvaluateRebuild(const wire::CatalogChange::RebuildReplica& rebuild, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Partition* group = cluster::FindGroupIn(cluster, {rebuild.partition()});
  if (group == nullptr ||
      (group->move().add().replica() != rebuild.replica() &&
       std::ranges::count(group->replicas(), rebuild.replica(), &wire::Placement::replica) == 0)) {
    return {};
  }
  if (group->has_split() || cluster::IsPendingChild(*group)) return ReplyOf(wire::IN_USE);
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
