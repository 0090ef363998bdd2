#include "cluster/health.h"

#include <algorithm>
#include <map>

#include "base/status.h"
#include "cluster/layout.h"

namespace roundel::cluster {
namespace {

// What the members say of themselves.
class Census {
 public:
  void Add(const wire::Member& member, const absl::StatusOr<wire::Reply>& reply) {
    // Another node at the member's address, such as one whose folder was emptied, is not it.
    if (!reply.ok() || reply->node().member().id() != member.id()) return;
    nodes_[{member.id()}] = &reply->node();
    for (const auto& replica : reply->node().replicas()) {
      Leader& leader = leaders_[{replica.partition()}];
      const bool newer = leader.replica == nullptr || replica.term() > leader.replica->term();
      if (replica.leader() && newer) leader = {{member.id()}, &replica};
    }
  }

  NodeHealth HealthOf(const wire::Member& member) const {
    using enum NodeHealth::State;
    const auto found = nodes_.find({member.id()});
    if (found == nodes_.end()) return {member, member.dead() ? kDead : kDown};
    const wire::NodeDescription& node = *found->second;
    NodeHealth health{.member = member,
                      .state = member.leaving() ? kLeaving : kUp,
                      .crashing = node.member().dead(),
                      .slow = member.slow()};
    if (node.draining()) health.state = kDraining;
    health.member.set_release(node.member().release());
    health.member.set_level(node.member().level());
    *health.member.mutable_encryption_keys() = node.member().encryption_keys();
    health.unencrypted_bytes = node.unencrypted_bytes();
    health.vector_caches.assign(node.vector_caches().begin(), node.vector_caches().end());
    return health;
  }

  std::vector<wire::Router> Routers() const {
    std::map<std::string, wire::Router> by_address;
    for (const auto& [id, node] : nodes_) {
      for (const wire::Router& router : node->routers()) by_address[router.address()] = router;
    }
    std::vector<wire::Router> routers;
    routers.reserve(by_address.size());
    for (auto& [address, router] : by_address) routers.push_back(std::move(router));
    return routers;
  }

  std::vector<HaltedReplica> Halted() const {
    std::vector<HaltedReplica> halted;
    for (const auto& [id, node] : nodes_) {
      for (const auto& replica : node->replicas()) {
        if (!replica.halted().empty())
          halted.push_back({{replica.partition()}, id, replica.halted()});
      }
    }
    std::ranges::stable_sort(halted, {}, &HaltedReplica::group);
    return halted;
  }

  PartitionHealth HealthOf(const wire::Partition& group) {
    const Leader& leader = leaders_[{group.id()}];
    PartitionHealth health{leader.node};
    if (leader.replica == nullptr) return health;
    health.load = leader.replica->load();
    for (const uint64_t node : leader.replica->in_sync()) {
      if (nodes_.contains({node})) health.in_sync.push_back({node});
    }
    return health;
  }

 private:
  struct Leader {
    NodeId node;
    const wire::NodeDescription::Replica* replica = nullptr;
  };

  std::map<NodeId, const wire::NodeDescription*> nodes_;
  std::map<PartitionId, Leader> leaders_;
};

bool IsAvailable(const wire::Partition& group, const PartitionHealth& health) {
  return std::ssize(health.in_sync) > group.replicas_size() / 2;
}

Health Assess(const CatalogPtr& catalog, Census& census) {
  const wire::Cluster& cluster = catalog->cluster();
  Health health{.catalog = catalog, .routers = census.Routers(), .halted = census.Halted()};
  // A cluster that was founded with fewer nodes has all its replicas. One that lost them has not.
  const size_t wanted =
      std::min<size_t>(ring::kReplicas, cluster.members_size() + cluster.given_up_size());
  std::map<NodeId, NodeHealth> nodes;
  for (const wire::Member& member : cluster.members())
    nodes[{member.id()}] = census.HealthOf(member);
  Loads sizes;
  for (const wire::Partition& partition : cluster.ring()) {
    const PartitionHealth& own = health.partitions.emplace_back(census.HealthOf(partition));
    for (const wire::Placement& replica : partition.replicas()) {
      ++nodes[{replica.node()}].replicas;
      nodes[{replica.node()}].bytes += own.load.bytes();
    }
    ++nodes[own.leader].leaders;
    nodes[own.leader].units_per_second += own.load.units_per_second();
    if (own.load.partition() != 0) (sizes[{partition.id()}] = own.load).clear_units_per_second();
    if (own.in_sync.size() < wanted) ++health.under_replicated;
    if (!IsAvailable(partition, own)) ++health.unavailable;
  }
  for (const wire::Member& member : cluster.members()) health.nodes.push_back(nodes[{member.id()}]);
  health.catalog_available = IsAvailable(cluster.catalog(), census.HealthOf(cluster.catalog()));
  const auto is_changing = [](const wire::Partition* group) {
    return group->has_move() || group->has_split();
  };
  health.balanced = std::ranges::none_of(GroupsOf(cluster), is_changing) &&
                    DueMoves(cluster, sizes, {}).empty() && DueSplits(cluster, sizes, {}).empty();
  return health;
}

}  // namespace

Task<absl::StatusOr<Health>> CheckHealth(Loop& loop, Proxy& proxy, Instant deadline) {
  CO_ASSIGN_OR_RETURN(const CatalogPtr catalog, co_await proxy.KnownCatalog(deadline));
  const auto& members = catalog->cluster().members();
  wire::Request describe;
  describe.mutable_describe_node();
  std::vector<Task<absl::StatusOr<wire::Reply>>> calls;
  for (const wire::Member& member : members) {
    calls.push_back(
        proxy.CallNode(member.address(), describe, std::min(deadline, loop.Now() + 1s)));
  }
  const std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(calls));
  Census census;
  for (int i = 0; i < members.size(); ++i) census.Add(members[i], replies[i]);
  co_return Assess(catalog, census);
}

Task<absl::StatusOr<CatalogPtr>> AwaitLeaders(Loop& loop, Proxy& proxy, Instant deadline) {
  while (true) {
    CO_ASSIGN_OR_RETURN(const Health health, co_await CheckHealth(loop, proxy, deadline));
    if (health.catalog_available && health.unavailable == 0) {
      co_return co_await proxy.ConfirmedCatalog(deadline);
    }
    if (loop.Now() >= deadline) {
      co_return absl::UnavailableError(
          "some partitions have no leader; check that the nodes reach each other at the addresses "
          "that they advertise");
    }
    co_await Sleep(loop, 10ms);
  }
}

}  // namespace roundel::cluster
