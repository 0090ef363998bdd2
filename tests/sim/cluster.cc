#include "tests/sim/cluster.h"

#include <absl/strings/escaping.h>
#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <span>

#include "base/log.h"
#include "base/status.h"
#include "cluster/init.h"
#include "node/replica/owned_data.h"

namespace roundel::sim {

Rows RowsIn(const store::Reader& store, const store::Range& range) {
  Rows rows;
  for (auto row = store.Scan(range, store::Direction::kForward); row->valid(); row->Next()) {
    rows.emplace_hint(rows.end(), row->key(), row->value());
  }
  return rows;
}

Cluster::Cluster(uint64_t seed, const Shape& shape)
    : world_(seed, shape.clocks_agree),
      metrics_(std::make_unique<prometheus::Registry>()),
      observer_(network_.WorkerOf(network_.Launch("observer", 1), 0)) {
  SetLogThreshold(Severity::kError);
  cluster::InitOptions init{.partitions = shape.partitions};
  init.settings.set_read_unit_bytes(1024);
  init.settings.set_burst_seconds(shape.burst_seconds);
  for (int i = 0; i < shape.nodes; ++i) init.seeds.push_back(fmt::format("node{}", i));
  for (const std::string& address : init.seeds) {
    const node::NodeOptions options{
        .address = address, .seeds = init.seeds, .log_retention_bytes = shape.log_retention_bytes};
    nodes_.emplace_back(network_, options, shape.loops, shape.slowest_sync, *metrics_).Start();
  }
  for (int i = 0; i < shape.routers; ++i) {
    routers_.emplace_back(network_, fmt::format("router{}", i), init.seeds, shape.router_options)
        .Start();
  }
  client_.emplace(observer_, cluster::Client::Options{.seeds = init.seeds});
  const auto founded = Await(cluster::Initialise(loop(), client(), init, loop().Now() + 60s));
  CHECK(founded.ok(), founded.status().ToString());
  layout_ = founded->catalog;
}

Cluster::~Cluster() = default;

void Cluster::Forge(const std::string& address, const wire::RaftMessage& message) {
  forgers_.try_emplace(address, observer_, address).first->second.Send(message);
}

absl::StatusOr<std::vector<item::Item>> Cluster::ScanAll(const std::string& table,
                                                         std::optional<std::string> index) {
  router::ScanRequest scan{.table_name = table};
  scan.options.consistent_read = !index;
  scan.options.index_name = std::move(index);
  scan.options.limit = 50;
  std::vector<item::Item> items;
  do {
    ASSIGN_OR_RETURN(router::PageResponse page, Execute(scan, 0, cluster::kLongestCall));
    std::ranges::move(page.items, std::back_inserter(items));
    scan.options.exclusive_start_key = std::move(page.last_evaluated_key);
  } while (scan.options.exclusive_start_key);
  return items;
}

std::vector<NodeHost*> Cluster::ReplicasOf(PartitionId group) {
  std::vector<NodeHost*> replicas;
  for (const wire::Placement& replica : layout_->FindGroup(group)->replicas()) {
    const std::string& address = layout_->FindMember({replica.node()})->address();
    replicas.push_back(&*std::ranges::find(nodes_, address, &NodeHost::address));
  }
  return replicas;
}

NodeHost& Cluster::LeaderOf(PartitionId group) {
  wire::Request describe;
  describe.mutable_describe_node();
  NodeHost* leader = nullptr;
  uint64_t term = 0;
  for (const Instant deadline = world_.now() + 60s; leader == nullptr; world_.RunFor(10ms)) {
    CHECK(world_.now() < deadline, fmt::format("group {} has no leader", group));
    for (NodeHost* node : ReplicasOf(group)) {
      const auto reply = Await(client().CallNode(node->address(), describe, loop().Now() + 50ms));
      if (!reply.ok()) continue;
      for (const auto& replica : reply->node().replicas()) {
        if (replica.partition() != group.value || !replica.leader()) continue;
        if (replica.term() > term) leader = node;
        term = std::max(term, replica.term());
      }
    }
  }
  return *leader;
}

Rows Cluster::RowsOf(NodeHost& node, PartitionId group) const {
  Rows rows;
  for (const store::Range& range : node::OwnedRanges(node.disk(), *layout_->FindGroup(group))) {
    rows.merge(RowsIn(node.disk(), range));
  }
  return rows;
}

uint64_t Cluster::Metric(const std::string& name) const {
  for (const prometheus::MetricFamily& family : metrics_->Collect()) {
    if (family.name != name) continue;
    double sum = 0;
    for (const prometheus::ClientMetric& series : family.metric) sum += series.counter.value;
    return static_cast<uint64_t>(sum);
  }
  CheckFailed(__FILE__, __LINE__, "the metric exists", name);
}

void Cluster::Isolate(const std::vector<std::string>& side) {
  for (const Network::Hop& hop : HopsAround(side)) network_.Block(hop);
}

std::vector<Network::Hop> Cluster::HopsAround(const std::vector<std::string>& side) const {
  std::vector<Network::Hop> hops;
  const auto separate = [&](const std::string& other) {
    if (std::ranges::find(side, other) != side.end()) return;
    for (const std::string& host : side) hops.insert(hops.end(), {{host, other}, {other, host}});
  };
  for (const NodeHost& node : nodes_) separate(node.address());
  for (const RouterHost& router : routers_) separate(router.address());
  return hops;
}

void Cluster::Heal() {
  network_.Heal();
  for (NodeHost& node : nodes_) {
    node.disk().set_stalled(false);
    node.disk().set_congested(false);
    node.Start();
  }
  for (RouterHost& router : routers_) router.Start();
}

absl::Status Cluster::Converge() {
  for (const Instant deadline = world_.now() + 30s;; world_.RunFor(250ms)) {
    absl::Status equal = CompareReplicas(cluster::kCatalogGroup);
    for (const wire::Partition& partition : layout_->cluster().ring()) {
      if (equal.ok()) equal = CompareReplicas({partition.id()});
    }
    if (equal.ok() || world_.now() >= deadline) return equal;
  }
}

absl::Status Cluster::CompareReplicas(PartitionId group) {
  const std::vector<NodeHost*> replicas = ReplicasOf(group);
  const Rows first = RowsOf(*replicas.front(), group);
  for (NodeHost* replica : std::span(replicas).subspan(1)) {
    const Rows other = RowsOf(*replica, group);
    if (other == first) continue;
    const auto [ours, theirs] = std::ranges::mismatch(first, other);
    return absl::DataLossError(fmt::format(
        "in group {}, {} and {} differ at the row {}", group, replicas.front()->address(),
        replica->address(), absl::CHexEscape((ours != first.end() ? ours : theirs)->first)));
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
