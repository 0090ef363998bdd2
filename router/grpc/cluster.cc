#include "router/grpc/cluster.h"

#include "cluster/layout.h"

namespace roundel::router::rpc {
namespace {

v1::NodeState NodeStateOf(cluster::NodeHealth::State state) {
  using enum cluster::NodeHealth::State;
  switch (state) {
    case kUp:
      return v1::NODE_STATE_UP;
    case kDraining:
      return v1::NODE_STATE_DRAINING;
    case kLeaving:
      return v1::NODE_STATE_LEAVING;
    case kDead:
      return v1::NODE_STATE_DEAD;
    case kDown:
      break;
  }
  return v1::NODE_STATE_DOWN;
}

void DescribeSettings(const cluster::Catalog& catalog, v1::ClusterSettings& out) {
  const wire::Settings& settings = catalog.settings();
  out.set_read_unit_bytes(settings.read_unit_bytes());
  out.set_burst_seconds(settings.burst_seconds());
  out.set_no_throttle(settings.no_throttle());
  out.set_stream_retention_seconds(catalog.stream_retention() / 1s);
  out.set_dead_after_seconds(cluster::DeadAfter(settings) / 1s);
  out.set_scrub_every_seconds(cluster::ScrubInterval(settings) / 1s);
}

void DescribeNode(const cluster::NodeHealth& node, v1::NodeStatus& out) {
  out.set_id(node.member.id());
  out.set_address(node.member.address());
  out.set_zone(node.member.zone());
  out.set_state(NodeStateOf(node.state));
  out.set_replicas(node.replicas);
  out.set_leaders(node.leaders);
  out.set_disk_full(node.member.disk_full());
  out.set_release(cluster::ReleaseOf(node.member.release()));
  out.set_level(cluster::LevelOf(node.member.level()));
  out.set_crashing(node.crashing);
  out.set_slow(node.slow);
}

void DescribeRouter(const wire::Router& router, v1::RouterStatus& out) {
  out.set_address(router.address());
  out.set_release(cluster::ReleaseOf(router.release()));
  out.set_level(cluster::LevelOf(router.level()));
}

void DescribeHalted(const cluster::HaltedReplica& replica, v1::HaltedReplica& out) {
  out.set_partition(replica.group.value);
  out.set_node(replica.node.value);
  out.set_reason(replica.reason);
}

void DescribePartition(const wire::Partition& partition, const cluster::PartitionHealth& health,
                       v1::PartitionStatus& out) {
  out.set_id(partition.id());
  out.set_first_token(partition.first_token());
  out.set_last_token(partition.last_token());
  for (const wire::Placement& replica : partition.replicas()) out.add_nodes(replica.node());
  out.set_leader(health.leader.value);
  for (const NodeId node : health.in_sync) out.add_in_sync(node.value);
}

void DescribeMove(const wire::Partition& group, v1::Move& out) {
  out.set_partition(group.id());
  out.set_to(group.move().add().node());
  for (const wire::Placement& replica : group.replicas()) {
    if (replica.replica() == group.move().remove()) out.set_from(replica.node());
  }
}

v1::VerifyPartitionResponse::Verdict VerdictOf(const wire::ScrubReport::Finding& finding) {
  if (!finding.has_digest()) return v1::VerifyPartitionResponse::VERDICT_UNCHECKED;
  return finding.differs() ? v1::VerifyPartitionResponse::VERDICT_DIFFERS
                           : v1::VerifyPartitionResponse::VERDICT_AGREES;
}

}  // namespace

absl::StatusOr<DescribeClusterRequest> Take(v1::DescribeClusterRequest& /*in*/) {
  return DescribeClusterRequest{};
}

absl::StatusOr<DecommissionNodeRequest> Take(v1::DecommissionNodeRequest& in) {
  return DecommissionNodeRequest{in.address()};
}

absl::StatusOr<VerifyPartitionRequest> Take(v1::VerifyPartitionRequest& in) {
  return VerifyPartitionRequest{{in.partition()}, in.log_index()};
}

absl::StatusOr<FinishUpgradeRequest> Take(v1::FinishUpgradeRequest& /*in*/) {
  return FinishUpgradeRequest{};
}

void Fill(const cluster::Health& health, v1::DescribeClusterResponse& out) {
  const wire::Cluster& layout = health.catalog->cluster();
  out.set_cluster_id(layout.id());
  DescribeSettings(*health.catalog, *out.mutable_settings());
  for (const cluster::NodeHealth& node : health.nodes) DescribeNode(node, *out.add_nodes());
  for (int i = 0; i < layout.ring_size(); ++i) {
    DescribePartition(layout.ring(i), health.partitions[i], *out.add_ring());
  }
  for (const wire::Partition* group : cluster::GroupsOf(layout)) {
    if (group->has_move()) DescribeMove(*group, *out.add_moves());
  }
  out.set_partitions(layout.ring_size());
  out.set_under_replicated(health.under_replicated);
  out.set_unavailable(health.unavailable);
  out.set_catalog_available(health.catalog_available);
  out.set_balanced(health.balanced);
  out.set_level(health.catalog->level());
  out.set_next_level(layout.next_level());
  for (const wire::Router& router : health.routers) DescribeRouter(router, *out.add_routers());
  for (const auto& replica : health.halted) DescribeHalted(replica, *out.add_halted());
}

void Fill(FinishUpgradeResponse response, v1::FinishUpgradeResponse& out) {
  out.set_level(response.level);
}

void Fill(DecommissionNodeResponse /*response*/, v1::DecommissionNodeResponse& /*out*/) {}

void Fill(const VerifyPartitionResponse& response, v1::VerifyPartitionResponse& out) {
  out.set_log_index(response.report.index());
  for (const wire::ScrubReport::Finding& finding : response.report.findings()) {
    v1::VerifyPartitionResponse::Replica& replica = *out.add_replicas();
    const wire::Member* member = response.catalog->FindMember({finding.replica().node()});
    if (member != nullptr) replica.set_address(member->address());
    replica.set_verdict(VerdictOf(finding));
    replica.set_rows(finding.digest().rows());
    replica.set_bytes(finding.digest().bytes());
  }
}

}  // namespace roundel::router::rpc
