// DescribeCluster, DecommissionNode, VerifyPartition, SplitPartition, UpdateSettings and
// FinishUpgrade.
#include <map>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "cluster/health.h"
#include "cluster/layout.h"
#include "cluster/upgrade.h"
#include "router/errors.h"
#include "router/ops/catalog_change.h"
#include "router/ops/operations.h"
#include "router/ops/validate.h"

namespace roundel::router {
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
  out.set_split_size_bytes(cluster::SplitSize(settings));
  out.set_no_auto_split(settings.no_auto_split());
  out.set_recovery_period_seconds(settings.recovery_period_seconds());
}

absl::Status ValidateSettings(const v1::UpdateSettingsRequest& in) {
  constexpr int64_t kDay = 86'400;
  Constraints constraints;
  const auto check = [&](std::string_view field, bool present, uint64_t value, int64_t least,
                         int64_t most) {
    if (present) constraints.CheckRange(field, std::min<uint64_t>(value, INT64_MAX), least, most);
  };
  check("read_unit_bytes", in.has_read_unit_bytes(), in.read_unit_bytes(), 1, 1 << 20);
  check("burst_seconds", in.has_burst_seconds(), in.burst_seconds(), 0, kDay);
  check("stream_retention_seconds", in.has_stream_retention_seconds(),
        in.stream_retention_seconds(), 1, 365 * kDay);
  check("dead_after_seconds", in.has_dead_after_seconds(), in.dead_after_seconds(), 4, 365 * kDay);
  check("scrub_every_seconds", in.has_scrub_every_seconds(), in.scrub_every_seconds(), 1,
        365 * kDay);
  check("split_size_bytes", in.has_split_size_bytes(), in.split_size_bytes(),
        cluster::kLeastSplitSize, INT64_MAX);
  return constraints.status();
}

// Sums those of the node's loops.
void DescribeVectorCaches(const cluster::NodeHealth& node, const cluster::Catalog& catalog,
                          v1::NodeStatus& out) {
  std::map<uint64_t, v1::VectorCacheStatus> by_index;
  for (const wire::VectorCache& cache : node.vector_caches) {
    const cluster::Table* table = catalog.FindTable(TableId{cache.index()});
    if (table == nullptr) continue;
    v1::VectorCacheStatus& sum = by_index[cache.index()];
    sum.set_table_name(table->entry.name());
    sum.set_index_name(table->FindIndex(TableId{cache.index()})->entry.name());
    sum.set_vectors(sum.vectors() + cache.vectors());
    sum.set_unlinked_vectors(sum.unlinked_vectors() + cache.unlinked_vectors());
    sum.set_bytes(sum.bytes() + cache.bytes());
    sum.set_loading(sum.loading() || cache.loading());
    sum.set_short_of_memory(sum.short_of_memory() || cache.short_of_memory());
  }
  for (auto& [index, sum] : by_index) *out.add_vector_caches() = std::move(sum);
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
  out.set_bytes(node.bytes);
  out.set_units_per_second(node.units_per_second);
  *out.mutable_encryption_keys() = node.member.encryption_keys();
  out.set_unencrypted_bytes(node.unencrypted_bytes);
}

void DescribeRouter(const wire::Router& router, v1::RouterStatus& out) {
  out.set_address(router.address());
  out.set_release(cluster::ReleaseOf(router.release()));
  out.set_level(cluster::LevelOf(router.level()));
  out.set_runs_jobs(router.runs_jobs());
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
  out.set_bytes(health.load.bytes());
  out.set_units_per_second(health.load.units_per_second());
  out.set_parent(partition.birth().parent());
  out.set_splitting_off(partition.split().child().id());
}

void DescribeMove(const wire::Partition& group, v1::Move& out) {
  out.set_partition(group.id());
  out.set_to(group.move().add().node());
  for (const wire::Placement& replica : group.replicas()) {
    if (replica.replica() == group.move().remove()) out.set_from(replica.node());
  }
}

// At level 1 the catalog's leader may run release 0.1.0, which has no word for this.
absl::Status StatusOfNewChange(const wire::Reply& reply, const cluster::Catalog& catalog) {
  if (reply.outcome() == wire::INVALID && catalog.level() == 1) {
    return Invalid("{}; upgrade every node, and run `roundel upgrade finish`", reply.message());
  }
  return StatusOf(reply, wire::Table::default_instance());
}

wire::Reply SplitFailed(uint64_t partition) {
  wire::Reply reply;
  reply.set_outcome(wire::IN_USE);
  reply.set_message(fmt::format(
      "Partition {} could not split: a replica is down or behind, or its transactions or index "
      "changes do not finish",
      partition));
  return reply;
}

v1::VerifyPartitionResponse::Verdict VerdictOf(const wire::ScrubReport::Finding& finding) {
  if (!finding.has_digest()) return v1::VerifyPartitionResponse::VERDICT_UNCHECKED;
  return finding.differs() ? v1::VerifyPartitionResponse::VERDICT_DIFFERS
                           : v1::VerifyPartitionResponse::VERDICT_AGREES;
}

v1::VerifyPartitionResponse VerdictsOf(const wire::ScrubReport& report,
                                       const cluster::Catalog& catalog) {
  v1::VerifyPartitionResponse out;
  out.set_log_index(report.index());
  for (const wire::ScrubReport::Finding& finding : report.findings()) {
    v1::VerifyPartitionResponse::Replica& replica = *out.add_replicas();
    const wire::Member* member = catalog.FindMember({finding.replica().node()});
    if (member != nullptr) replica.set_address(member->address());
    replica.set_verdict(VerdictOf(finding));
    replica.set_rows(finding.digest().rows());
    replica.set_bytes(finding.digest().bytes());
  }
  return out;
}

}  // namespace

Answer<v1::DescribeClusterResponse> Run(Context context, v1::DescribeClusterRequest /*request*/) {
  CO_ASSIGN_OR_RETURN(const cluster::Health health,
                      co_await cluster::CheckHealth(context.loop, context.proxy, context.deadline));
  v1::DescribeClusterResponse out;
  const wire::Cluster& layout = health.catalog->cluster();
  out.set_cluster_id(layout.id());
  DescribeSettings(*health.catalog, *out.mutable_settings());
  for (const cluster::NodeHealth& node : health.nodes) {
    v1::NodeStatus& status = *out.add_nodes();
    DescribeNode(node, status);
    DescribeVectorCaches(node, *health.catalog, status);
  }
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
  co_return out;
}

Answer<v1::DecommissionNodeResponse> Run(Context context, v1::DecommissionNodeRequest request) {
  wire::CatalogChange change;
  change.set_decommission(request.address());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply, co_await ChangeCatalog(context, std::move(change)));
  CO_RETURN_IF_ERROR(StatusOf(reply, wire::Table::default_instance()));
  // So that this router describes the node as leaving from now on.
  (co_await context.proxy.ConfirmedCatalog(context.deadline)).IgnoreError();
  co_return v1::DecommissionNodeResponse();
}

Answer<v1::VerifyPartitionResponse> Run(Context context, v1::VerifyPartitionRequest request) {
  const PartitionId partition{request.partition()};
  CO_ASSIGN_OR_RETURN(cluster::CatalogPtr catalog,
                      co_await context.proxy.KnownCatalog(context.deadline));
  if (catalog->FindGroup(partition) == nullptr) {
    CO_ASSIGN_OR_RETURN(catalog, co_await context.proxy.ConfirmedCatalog(context.deadline));
  }
  if (catalog->FindGroup(partition) == nullptr) {
    co_return Invalid("There is no partition {}; the last is {}", partition,
                      std::ranges::max(catalog->cluster().ring(), {}, &wire::Partition::id).id());
  }
  // Half of the time is left for the last call.
  const Instant answer_by = context.loop.Now() + ((context.deadline - context.loop.Now()) / 2);
  wire::Request scrub;
  scrub.mutable_scrub()->set_index(request.log_index());
  for (;; co_await Sleep(context.loop, 20ms)) {
    CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                        co_await context.proxy.CallGroup(partition, scrub, context.deadline));
    CO_RETURN_IF_ERROR(StatusOf(reply, wire::Table::default_instance()));
    if (!reply.scrub().findings().empty() || context.loop.Now() >= answer_by) {
      co_return VerdictsOf(reply.scrub(), *catalog);
    }
    scrub.mutable_scrub()->set_index(reply.scrub().index());
  }
}

Answer<v1::SplitPartitionResponse> Run(Context context, v1::SplitPartitionRequest request) {
  const Instant answer_by = context.loop.Now() + ((context.deadline - context.loop.Now()) / 2);
  wire::CatalogChange change;
  change.set_begin_split(request.partition());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), request.request_id()));
  CO_RETURN_IF_ERROR(StatusOfNewChange(reply, *context.proxy.catalog()));

  v1::SplitPartitionResponse response;
  response.set_new_partition(reply.partition());
  for (; context.loop.Now() < answer_by; co_await Sleep(context.loop, 5ms)) {
    const cluster::Catalog& catalog = *context.proxy.catalog();
    if (catalog.version() < reply.catalog_update().version()) continue;
    const wire::Partition* child = catalog.FindGroup({reply.partition()});
    if (child == nullptr || child->birth().parent() != request.partition()) {
      co_return StatusOf(SplitFailed(request.partition()), wire::Table::default_instance());
    }
    response.set_finished(!cluster::IsPendingChild(*child));
    if (response.finished()) break;
  }
  co_return response;
}

Answer<v1::UpdateSettingsResponse> Run(Context context, v1::UpdateSettingsRequest request) {
  CO_RETURN_IF_ERROR(ValidateSettings(request));
  CO_RETURN_IF_ERROR(co_await CheckRecoveryPeriod(context, request.recovery_period_seconds()));
  std::string request_id = std::move(*request.mutable_request_id());
  request.clear_request_id();
  // The two have the same fields. The catalog refuses any that this release does not know.
  wire::CatalogChange change;
  CHECK(change.mutable_change_settings()->ParseFromString(request.SerializeAsString()),
        "it was just written");
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await ChangeCatalog(context, std::move(change), std::move(request_id)));
  CO_RETURN_IF_ERROR(StatusOfNewChange(reply, *context.proxy.catalog()));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  v1::UpdateSettingsResponse response;
  DescribeSettings(*catalog, *response.mutable_settings());
  co_return response;
}

Answer<v1::FinishUpgradeResponse> Run(Context context, v1::FinishUpgradeRequest /*request*/) {
  CO_RETURN_IF_ERROR(
      co_await cluster::FinishUpgrade(context.loop, context.proxy, context.deadline));
  v1::FinishUpgradeResponse response;
  response.set_level(context.proxy.catalog()->level());
  co_return response;
}

}  // namespace roundel::router
