#include "cluster/recover.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/status.h"
#include "cluster/health.h"
#include "cluster/layout.h"

namespace roundel::cluster {
namespace {

constexpr Duration kNodeTimeout = 2s;

using Survivors = std::map<NodeId, wire::NodeDescription>;

template <typename... Arguments>
absl::Status Refusal(fmt::format_string<Arguments...> why, Arguments&&... arguments) {
  return absl::FailedPreconditionError(fmt::format(why, std::forward<Arguments>(arguments)...));
}

// Without a leader, the newest catalog is the newest of the nodes' own copies.
Task<absl::StatusOr<CatalogPtr>> NewestCopy(Loop& loop, Proxy& proxy, Instant deadline) {
  for (; proxy.catalog() == nullptr && loop.Now() < deadline; co_await Sleep(loop, 100ms)) {
    for (const std::string& seed : proxy.seeds()) {
      co_await proxy.CopyFrom(seed, /*for_recovery=*/true);
    }
  }
  CO_RETURN_IF_ERROR((co_await proxy.KnownCatalog(deadline)).status());
  for (CatalogPtr asked; asked != proxy.catalog();) {
    asked = proxy.catalog();
    for (const wire::Member& member : asked->cluster().members()) {
      co_await proxy.CopyFrom(member.address(), /*for_recovery=*/true);
    }
  }
  co_return proxy.catalog();
}

Task<absl::StatusOr<Survivors>> CallRoll(Loop& loop, Proxy& proxy, const wire::Cluster& cluster,
                                         const std::vector<std::string>& give_up) {
  Survivors survivors;
  std::set<std::string> unmatched(give_up.begin(), give_up.end());
  wire::Request request;
  request.mutable_describe_node();
  for (const wire::Member& member : cluster.members()) {
    const auto reply =
        co_await proxy.CallNode(member.address(), request, loop.Now() + kNodeTimeout);
    if (reply.ok() && reply->node().member().id() == member.id()) {
      survivors[{member.id()}] = reply->node();
    } else if (std::ranges::count(give_up, member.address()) > 0) {
      unmatched.erase(member.address());
    } else if (!WasGivenUp(cluster, {member.id()})) {
      co_return Refusal("{} does not answer; start it, or add it to --give-up", member.address());
    }
  }
  if (!unmatched.empty()) {
    co_return Refusal("{} is not the address of a member that is down", *unmatched.begin());
  }
  if (survivors.empty()) co_return Refusal("no member answers");
  co_return survivors;
}

// The roll takes seconds, in which a catalog that still has its majority may change.
Task<absl::StatusOr<CatalogPtr>> CopyAgain(Proxy& proxy, CatalogPtr before,
                                           const Survivors& survivors) {
  for (const auto& [id, node] : survivors) {
    const bool answered = co_await proxy.CopyFrom(node.member().address(), /*for_recovery=*/true);
    if (!answered)
      co_return Refusal("{} has stopped answering; try again", node.member().address());
  }
  for (const wire::Member& member : proxy.catalog()->cluster().members()) {
    if (before->FindMember({member.id()}) != nullptr) continue;
    co_return Refusal("{} has just joined; try again", member.address());
  }
  co_return proxy.catalog();
}

const wire::NodeDescription::Replica* ReplicaOf(const wire::NodeDescription& node,
                                                const wire::Partition& group) {
  for (const wire::NodeDescription::Replica& replica : node.replicas()) {
    if (replica.partition() == group.id()) return &replica;
  }
  return nullptr;
}

// The survivor with the newest log, or zero if none has the group's rows.
NodeId BestPlaced(const wire::Partition& group, const Survivors& survivors) {
  NodeId best;
  std::pair<uint64_t, uint64_t> newest;
  for (const auto& [id, node] : survivors) {
    const auto* replica = ReplicaOf(node, group);
    if (replica == nullptr || !replica->has_last()) continue;
    const std::pair last(replica->last().term(), replica->last().index());
    if (best == NodeId{} || last > newest) std::tie(best, newest) = std::pair(id, last);
  }
  return best;
}

// The catalog cannot tell how far a move has got, but the newest log can. A voter that this copy of
// the catalog does not know of is about to be deleted.
bool CanElect(const wire::Partition& group, const Survivors& survivors) {
  const NodeId best = BestPlaced(group, survivors);
  if (best == NodeId{}) return false;
  const auto& voters = ReplicaOf(survivors.at(best), group)->voters();
  const auto planned = [&](uint64_t node) { return PlacementOn(group, {node}) != nullptr; };
  if (!std::ranges::all_of(voters, planned)) return false;
  const auto can_vote = [&](uint64_t node) {
    if (!survivors.contains({node})) return false;
    const auto* replica = ReplicaOf(survivors.at({node}), group);
    return replica != nullptr && replica->halted().empty();
  };
  return 2 * std::ranges::count_if(voters, can_vote) > voters.size();
}

void NameSuccessor(wire::Partition& group, NodeId successor, wire::Cluster& cluster) {
  cluster.set_last_replica(cluster.last_replica() + 1);
  group.set_successor(cluster.last_replica());
  group.clear_move();
  group.clear_replicas();
  wire::Placement& placement = *group.add_replicas();
  placement.set_replica(group.successor());
  placement.set_node(successor.value);
}

void GiveUpTheRest(const Survivors& survivors, wire::Cluster& cluster) {
  for (wire::Member& member : *cluster.mutable_members()) {
    if (survivors.contains({member.id()}) || WasGivenUp(cluster, {member.id()})) continue;
    member.set_dead(true);
    member.set_disk_full(false);
    cluster.add_given_up(member.id());
    if (std::ranges::count(cluster.given_up_addresses(), member.address()) == 0) {
      cluster.add_given_up_addresses(member.address());
    }
  }
}

// A split has happened if a survivor holds the child. If none does, it goes on only in a group that
// goes on as it was.
void SettleSplits(const Survivors& survivors, WallTime now, wire::Cluster& cluster) {
  for (const auto& [id, node] : survivors) {
    for (const wire::NodeDescription::Replica& replica : node.replicas()) {
      if (replica.has_newborn()) FinishSplit(cluster, replica.newborn(), now, {cluster.version()});
    }
  }
  for (wire::Partition& partition : *cluster.mutable_ring()) {
    if (!CanElect(partition, survivors)) partition.clear_split();
  }
}

void NameSuccessors(const Survivors& survivors, wire::Cluster& cluster, Recovery& recovery) {
  // The last successor's node, and how far its rows reach. One that missed a split has its child's.
  NodeId previous;
  uint64_t reach = 0;
  for (wire::Partition& partition : *cluster.mutable_ring()) {
    if (CanElect(partition, survivors)) continue;
    NodeId best = BestPlaced(partition, survivors);
    if (best != NodeId{}) {
      previous = best;
      reach = ReplicaOf(survivors.at(best), partition)->last_token();
    } else if (partition.last_token() <= reach) {
      best = previous;
    }
    const bool found = best != NodeId{};
    recovery.losses.push_back(
        {{partition.id()}, found ? survivors.at(best).member().address() : ""});
    NameSuccessor(partition, found ? best : survivors.begin()->first, cluster);
  }
}

Recovery Rewrite(const Catalog& old, const Survivors& survivors, WallTime now) {
  Recovery recovery{.catalog = old.AsUpdate()};
  const uint64_t era_start = (EraOf(old.version()) + 1) << kEraBits;
  recovery.catalog.set_version(era_start);
  recovery.catalog.set_fence(era_start);
  wire::Cluster& cluster = *recovery.catalog.mutable_cluster();
  cluster.set_version(era_start);
  cluster.set_last_replica(era_start);
  GiveUpTheRest(survivors, cluster);
  for (const auto& [id, node] : survivors) recovery.addresses.push_back(node.member().address());

  recovery.catalog_lost = !CanElect(cluster.catalog(), survivors);
  NameSuccessor(*cluster.mutable_catalog(), survivors.begin()->first, cluster);
  SettleSplits(survivors, now, cluster);
  NameSuccessors(survivors, cluster, recovery);
  for (wire::Partition* group : GroupsOf(cluster)) group->set_epoch(era_start);
  return recovery;
}

}  // namespace

Task<absl::StatusOr<Recovery>> PlanRecovery(Loop& loop, Proxy& proxy,
                                            std::vector<std::string> give_up, Instant deadline) {
  CO_ASSIGN_OR_RETURN(const CatalogPtr catalog, co_await NewestCopy(loop, proxy, deadline));
  CO_ASSIGN_OR_RETURN(const Survivors survivors,
                      co_await CallRoll(loop, proxy, catalog->cluster(), give_up));
  CO_ASSIGN_OR_RETURN(const CatalogPtr latest, co_await CopyAgain(proxy, catalog, survivors));
  Recovery recovery = Rewrite(*latest, survivors, loop.WallClock());
  if (recovery.losses.empty() && !recovery.catalog_lost) {
    co_return Refusal(
        "no majority is lost, so there is nothing to recover; the cluster rebuilds the replicas of "
        "a dead node by itself, and `roundel decommission` makes it do so now");
  }
  co_return recovery;
}

Task<absl::Status> Recover(Loop& loop, Proxy& proxy, Recovery recovery, Instant deadline) {
  wire::Request request;
  *request.mutable_recover() = recovery.catalog;
  for (const std::string& address : recovery.addresses) {
    CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                        co_await proxy.CallNode(address, request, deadline));
    if (reply.outcome() != wire::OK) co_return Refusal("{} is not ready; try again", address);
  }
  proxy.Install(recovery.catalog);
  co_return (co_await AwaitLeaders(loop, proxy, deadline)).status();
}

}  // namespace roundel::cluster
