#include "cluster/health.h"

#include <algorithm>
#include <map>

#include "base/status.h"

namespace roundel::cluster {
namespace {

struct Leader {
  NodeHealth* node = nullptr;
  const wire::NodeDescription::Replica* replica = nullptr;
};

}  // namespace

Task<absl::StatusOr<Health>> CheckHealth(Loop& loop, Client& client, Instant deadline) {
  Health health;
  CO_ASSIGN_OR_RETURN(health.catalog, co_await client.KnownCatalog(deadline));
  const wire::Cluster& cluster = health.catalog->cluster();

  wire::Request describe;
  describe.mutable_describe_node();
  std::vector<Task<absl::StatusOr<wire::Reply>>> calls;
  for (const wire::Member& member : cluster.members()) {
    health.nodes.push_back({.member = member});
    calls.push_back(
        client.CallNode(member.address(), describe, std::min(deadline, loop.Now() + 1s)));
  }
  const std::vector<absl::StatusOr<wire::Reply>> replies = co_await WhenAll(std::move(calls));

  std::map<NodeId, NodeHealth*> nodes;
  std::map<PartitionId, Leader> leaders;
  for (size_t i = 0; i < replies.size(); ++i) {
    NodeHealth& node = health.nodes[i];
    nodes[NodeId{node.member.id()}] = &node;
    // Another node at the member's address, such as one whose folder was emptied, is not it.
    if (!replies[i].ok() || replies[i]->node().member().id() != node.member.id()) continue;
    const wire::NodeDescription& description = replies[i]->node();
    node.state = description.draining() ? NodeHealth::State::kDraining : NodeHealth::State::kUp;
    for (const auto& replica : description.replicas()) {
      Leader& leader = leaders[PartitionId{replica.partition()}];
      const bool newer = leader.replica == nullptr || replica.term() > leader.replica->term();
      if (replica.leader() && newer) leader = {&node, &replica};
    }
  }

  const auto in_sync = [&](const wire::Partition& group) -> int64_t {
    const Leader& leader = leaders[PartitionId{group.id()}];
    if (leader.replica == nullptr) return 0;
    return std::ranges::count_if(leader.replica->in_sync(), [&](uint64_t id) {
      const NodeHealth* node = nodes[NodeId{id}];
      return node != nullptr && node->state != NodeHealth::State::kDown;
    });
  };
  const auto available = [&](const wire::Partition& group) {
    return in_sync(group) > group.replicas_size() / 2;
  };
  health.catalog_available = available(cluster.catalog());
  for (const wire::Partition& partition : cluster.ring()) {
    for (const wire::Placement& replica : partition.replicas()) {
      ++nodes[NodeId{replica.node()}]->replicas;
    }
    if (NodeHealth* leader = leaders[PartitionId{partition.id()}].node) ++leader->leaders;
    if (in_sync(partition) < partition.replicas_size()) ++health.under_replicated;
    if (!available(partition)) ++health.unavailable;
  }
  co_return health;
}

}  // namespace roundel::cluster
