#include "cluster/layout.h"

#include <algorithm>

namespace roundel::cluster {
namespace {

Duration SecondsOr(uint32_t seconds, Duration otherwise) {
  return seconds != 0 ? std::chrono::seconds(seconds) : otherwise;
}

ring::Standing StandingOf(const wire::Member& member, bool suspect) {
  if (member.dead()) return ring::Standing::kDead;
  if (member.leaving()) return ring::Standing::kLeaving;
  if (suspect) return ring::Standing::kSuspect;
  return member.disk_full() ? ring::Standing::kFull : ring::Standing::kSound;
}

}  // namespace

Duration DeadAfter(const wire::Settings& settings) {
  return SecondsOr(settings.dead_after_seconds(), 5min);
}

Duration ScrubInterval(const wire::Settings& settings) {
  return SecondsOr(settings.scrub_every_seconds(), 24h);
}

std::vector<const wire::Partition*> GroupsOf(const wire::Cluster& cluster) {
  std::vector<const wire::Partition*> groups{&cluster.catalog()};
  for (const wire::Partition& partition : cluster.ring()) groups.push_back(&partition);
  return groups;
}

std::vector<wire::Partition*> GroupsOf(wire::Cluster& cluster) {
  std::vector<wire::Partition*> groups{cluster.mutable_catalog()};
  for (wire::Partition& partition : *cluster.mutable_ring()) groups.push_back(&partition);
  return groups;
}

const wire::Placement* PlacementOn(const wire::Partition& group, NodeId node) {
  for (const wire::Placement& placement : group.replicas()) {
    if (placement.node() == node.value) return &placement;
  }
  return group.move().add().node() == node.value ? &group.move().add() : nullptr;
}

bool WasDecommissioned(const wire::Cluster& cluster, NodeId node) {
  return std::ranges::count(cluster.decommissioned(), node.value) > 0;
}

bool WasGivenUp(const wire::Cluster& cluster, NodeId node) {
  return std::ranges::count(cluster.given_up(), node.value) > 0;
}

ring::Group Outline(const wire::Partition& group) {
  ring::Group outline{.first = {group.first_token()}};
  ring::Move move{.to = {group.move().add().node()}};
  for (const wire::Placement& placement : group.replicas()) {
    outline.replicas.push_back({placement.node()});
    if (placement.replica() == group.move().remove()) move.from = {placement.node()};
  }
  if (group.has_move()) outline.under_way = group.move().cancelled() ? ring::Move() : move;
  return outline;
}

std::vector<ring::PlannedMove> DueMoves(const wire::Cluster& cluster,
                                        const std::set<NodeId>& suspects) {
  std::vector<ring::Host> hosts;
  for (const wire::Member& member : cluster.members()) {
    const NodeId id{member.id()};
    hosts.push_back({id, member.zone(), StandingOf(member, suspects.contains(id))});
  }
  // The catalog is planned alone: it weighs nothing, so it moves only when it must.
  std::vector<ring::PlannedMove> moves = ring::PlanMoves(hosts, {Outline(cluster.catalog())});
  std::vector<ring::Group> partitions;
  for (const wire::Partition& partition : cluster.ring()) partitions.push_back(Outline(partition));
  for (const auto& [index, move] : ring::PlanMoves(hosts, partitions)) {
    moves.push_back({index + 1, move});
  }
  return moves;
}

}  // namespace roundel::cluster
