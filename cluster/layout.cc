#include "cluster/layout.h"

#include <algorithm>

#include "base/check.h"
#include "cluster/catalog.h"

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

ring::Group Outline(const wire::Partition& group) {
  ring::Group outline{.first = {group.first_token()}, .last = {group.last_token()}};
  ring::Move move{.to = {group.move().add().node()}};
  for (const wire::Placement& placement : group.replicas()) {
    outline.replicas.push_back({placement.node()});
    if (placement.replica() == group.move().remove()) move.from = {placement.node()};
  }
  if (group.has_move()) outline.under_way = group.move().cancelled() ? ring::Move() : move;
  if (group.has_split()) outline.under_way = ring::Move();
  return outline;
}

// The lowest, so that ids have no gaps even though a split may be given up. But nodes that were
// lost may have used any, so after a recovery they start afresh.
uint64_t UnusedId(const wire::Cluster& cluster) {
  constexpr uint64_t kIdsPerEra = 100'000;
  std::set<uint64_t> used;
  for (const wire::Partition* group : GroupsOf(cluster)) used.insert(group->id());
  uint64_t id = (EraOf(cluster.version()) * kIdsPerEra) + 1;
  while (used.contains(id)) ++id;
  return id;
}

}  // namespace

Duration DeadAfter(const wire::Settings& settings) {
  return SecondsOr(settings.dead_after_seconds(), 5min);
}

Duration ScrubInterval(const wire::Settings& settings) {
  return SecondsOr(settings.scrub_every_seconds(), 24h);
}

uint64_t SplitSize(const wire::Settings& settings) {
  return settings.split_size_bytes() != 0 ? settings.split_size_bytes() : 256 << 20;
}

// The fields that are present, zeros too, overwrite their namesakes.
wire::Settings Changed(wire::Settings settings, const wire::CatalogChange::ChangeSettings& change) {
  CHECK(settings.MergeFromString(change.SerializeAsString()), "the two have the same fields");
  return settings;
}

std::vector<const wire::Partition*> GroupsOf(const wire::Cluster& cluster) {
  std::vector<const wire::Partition*> groups{&cluster.catalog()};
  for (const wire::Partition& partition : cluster.ring()) {
    groups.push_back(&partition);
    if (partition.has_split()) groups.push_back(&partition.split().child());
  }
  return groups;
}

std::vector<wire::Partition*> GroupsOf(wire::Cluster& cluster) {
  std::vector<wire::Partition*> groups{cluster.mutable_catalog()};
  for (wire::Partition& partition : *cluster.mutable_ring()) {
    groups.push_back(&partition);
    if (partition.has_split()) groups.push_back(partition.mutable_split()->mutable_child());
  }
  return groups;
}

wire::Partition* FindGroupIn(wire::Cluster& cluster, PartitionId id) {
  const std::vector<wire::Partition*> groups = GroupsOf(cluster);
  const auto found = std::ranges::find(groups, id.value, &wire::Partition::id);
  return found != groups.end() ? *found : nullptr;
}

int FoundingPartitions(const wire::Cluster& cluster) {
  return static_cast<int>(std::ranges::count(cluster.ring(), false, &wire::Partition::has_birth));
}

void BeginSplit(wire::Cluster& cluster, wire::Partition& parent, wire::Split::By by) {
  parent.set_epoch(parent.epoch() + 1);
  wire::Partition child;
  child.set_id(UnusedId(cluster));
  child.set_epoch(parent.epoch());
  child.set_last_token(parent.last_token());
  child.mutable_birth()->set_parent(parent.id());
  child.mutable_birth()->set_origin(OriginOf(parent).value);
  *child.mutable_replicas() = parent.replicas();
  for (wire::Placement& placement : *child.mutable_replicas()) {
    cluster.set_last_replica(cluster.last_replica() + 1);
    placement.set_replica(cluster.last_replica());
  }
  *parent.mutable_split()->mutable_child() = std::move(child);
  parent.mutable_split()->set_by(by);
}

void FinishSplit(wire::Cluster& cluster, const wire::Partition& born, WallTime now,
                 TableId last_stream) {
  auto& ring = *cluster.mutable_ring();
  const auto parent = std::ranges::find(ring, born.birth().parent(), &wire::Partition::id);
  if (parent == ring.end() || parent->split().child().id() != born.id()) return;

  // Whatever the clocks do, shards are numbered in the order of their splits, and above those that
  // the founding partitions began with.
  int64_t shard = std::max<int64_t>(now.time_since_epoch() / 1ms, ring::kMostPartitions + 1);
  for (const wire::Partition& other : ring) {
    shard = std::max(shard, static_cast<int64_t>(other.birth().shard()) + 2);
  }
  wire::Partition child = parent->split().child();
  child.set_first_token(born.first_token());
  *child.mutable_birth() = born.birth();
  child.mutable_birth()->set_shard(shard);
  child.mutable_birth()->set_last_stream(last_stream.value);
  parent->clear_split();
  parent->set_last_token(child.first_token() - 1);
  parent->set_epoch(parent->epoch() + 1);

  const auto place = parent - ring.begin() + 1;
  ring.Add(std::move(child));
  std::rotate(ring.pointer_begin() + place, ring.pointer_end() - 1, ring.pointer_end());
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

std::vector<ring::Group> OutlineRing(const wire::Cluster& cluster, const Loads& loads) {
  // Whole steps, so that a few items more or less move nothing.
  const uint64_t step =
      std::max<uint64_t>(SplitSize(cluster.settings()) / (ring::kSplitWeight - 1), 1);
  uint64_t total = 0;
  for (const auto& [id, load] : loads) total += load.bytes();
  const uint64_t average =
      std::min(total / std::max<size_t>(loads.size(), 1), SplitSize(cluster.settings()) / 2);

  std::vector<ring::Group> groups;
  for (const wire::Partition& partition : cluster.ring()) {
    const auto found = loads.find({partition.id()});
    const bool known = found != loads.end() && found->second.last_token() == partition.last_token();
    groups.emplace_back(Outline(partition)).weight = {
        .size = static_cast<int64_t>(1 + ((known ? found->second.bytes() : average) / step)),
        .load = static_cast<int64_t>(known ? found->second.units_per_second() : 0)};
  }
  return groups;
}

std::vector<ring::PlannedMove> DueMoves(const wire::Cluster& cluster, const Loads& loads,
                                        const std::set<NodeId>& suspects, bool even_out) {
  std::vector<ring::Host> hosts;
  for (const wire::Member& member : cluster.members()) {
    const NodeId id{member.id()};
    hosts.push_back({id, member.zone(), StandingOf(member, suspects.contains(id))});
  }
  // The catalog is planned alone: it weighs nothing, so it moves only when it must.
  std::vector<ring::PlannedMove> moves = ring::PlanMoves(hosts, {Outline(cluster.catalog())});
  for (const auto& [index, move] : ring::PlanMoves(hosts, OutlineRing(cluster, loads), even_out)) {
    moves.push_back({cluster.ring(static_cast<int>(index)).id(), move});
  }
  return moves;
}

std::vector<ring::PlannedSplit> DueSplits(const wire::Cluster& cluster, const Loads& loads,
                                          const std::set<NodeId>& suspects) {
  if (cluster.level() < kSplitLevel || cluster.settings().no_auto_split()) return {};
  size_t loops = 0;
  std::set<NodeId> staying;
  for (const wire::Member& member : cluster.members()) {
    if (member.dead() || member.leaving() || suspects.contains({member.id()})) continue;
    staying.insert({member.id()});
    loops += std::max(member.loops(), 1U);
  }
  // A split needs every replica, and would hold up a repair.
  std::vector<ring::Group> groups = OutlineRing(cluster, loads);
  for (ring::Group& group : groups) {
    const auto stays = [&](NodeId node) { return staying.contains(node); };
    if (!std::ranges::all_of(group.replicas, stays) ||
        group.replicas.size() < std::min(ring::kReplicas, staying.size())) {
      group.under_way = ring::Move();
    }
  }
  const size_t splitting = std::ranges::count_if(cluster.ring(), &wire::Partition::has_split);
  std::vector<ring::PlannedSplit> splits = ring::PlanSplits(groups, splitting, loops);
  for (ring::PlannedSplit& split : splits) {
    split.group = cluster.ring(static_cast<int>(split.group)).id();
  }
  return splits;
}

}  // namespace roundel::cluster
