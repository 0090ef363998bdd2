#include "tests/sim/cluster.h"

#include <absl/strings/escaping.h>
#include <prometheus/metric_family.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <set>
#include <span>

#include "base/log.h"
#include "base/status.h"
#include "cluster/health.h"
#include "cluster/init.h"
#include "cluster/layout.h"
#include "node/partition/split_rows.h"
#include "node/replica/owned_data.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::sim {

Rows RowsIn(const store::Reader& store, const store::Range& range) {
  Rows rows;
  for (auto row = store.Scan(range, store::Direction::kForward); row->valid(); row->Next()) {
    rows.emplace_hint(rows.end(), row->key(), row->value());
  }
  return rows;
}

Cluster::Cluster(uint64_t seed, const Shape& shape)
    : shape_(shape),
      world_(seed, shape.clocks_agree),
      metrics_(std::make_unique<prometheus::Registry>()),
      observer_(network_.WorkerOf(network_.Launch("observer", 1), 0)) {
  SetLogThreshold(Severity::kError);
  cluster::InitOptions init{.partitions = shape.partitions, .level = shape.level};
  init.settings.set_read_unit_bytes(1024);
  init.settings.set_burst_seconds(shape.burst_seconds);
  init.settings.set_dead_after_seconds(shape.dead_after_seconds);
  init.settings.set_scrub_every_seconds(shape.scrub_every_seconds);
  init.settings.set_split_size_bytes(shape.split_size_bytes);
  init.settings.set_no_auto_split(shape.split_size_bytes == 0);
  for (int i = 0; i < shape.nodes; ++i) seeds_.push_back(fmt::format("node{}", i));
  for (int i = 0; i < shape.nodes; ++i) AddNode(shape.zones[i % shape.zones.size()]);
  init.seeds = seeds_;
  for (int i = 0; i < shape.routers; ++i) {
    routers_.emplace_back(network_, fmt::format("router{}", i), init.seeds, shape.router_options)
        .Start();
  }
  proxy_.emplace(observer_, cluster::Proxy::Options{.seeds = init.seeds});
  const auto founded = Await(cluster::Initialise(loop(), proxy(), init, loop().Now() + 60s));
  CHECK(founded.ok(), founded.status().ToString());
  layout_ = founded->catalog;
}

Cluster::~Cluster() = default;

NodeHost& Cluster::AddNode(const std::string& zone) {
  const node::NodeOptions options{.address = fmt::format("node{}", nodes_.size()),
                                  .zone = zone,
                                  .seeds = seeds_,
                                  .log_retention_bytes = shape_.log_retention_bytes,
                                  .vector_share = shape_.vector_share,
                                  .quick_work = shape_.quick_work};
  NodeHost& node =
      nodes_.emplace_back(network_, options, shape_.loops, shape_.slowest_sync, *metrics_);
  node.Start();
  return node;
}

void Cluster::Forge(const std::string& address, const wire::RaftMessage& message) {
  forgers_.try_emplace(address, observer_, address, proxy_->fill_sender())
      .first->second.Send(message);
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
    for (const item::EncodedItem& item : page.items) items.push_back(item.Decode());
    scan.options.exclusive_start_key = std::move(page.last_evaluated_key);
  } while (scan.options.exclusive_start_key);
  return items;
}

std::vector<NodeHost*> Cluster::ReplicasOf(PartitionId group) {
  std::vector<NodeHost*> replicas;
  for (const wire::Placement& replica : catalog().FindGroup(group)->replicas()) {
    const std::string& address = catalog().FindMember({replica.node()})->address();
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
      const auto reply = Await(proxy().CallNode(node->address(), describe, loop().Now() + 50ms));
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
  for (const store::Range& range : node::OwnedRanges(node.disk(), *catalog().FindGroup(group))) {
    rows.merge(RowsIn(node.disk(), range));
  }
  return rows;
}

uint64_t Cluster::Metric(const std::string& name) const {
  for (const prometheus::MetricFamily& family : metrics_->Collect()) {
    if (family.name != name) continue;
    double sum = 0;
    for (const prometheus::ClientMetric& series : family.metric) {
      sum += series.counter.value + series.gauge.value;
    }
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
    node.disk().set_slow_reads(false);
    node.disk().set_congested(false);
    node.disk().set_nearly_full(false);
    node.Start();
  }
  for (RouterHost& router : routers_) router.Start();
}

absl::Status Cluster::Balance() {
  // A node that has just started is not yet a member.
  const auto has_joined = [this](NodeHost& node) {
    const NodeId id{store::DecodeNumber(node.disk().Get(store::kNodeIdKey))};
    return !node.running() || !node.refusal().ok() || catalog().FindMember(id) != nullptr ||
           cluster::WasDecommissioned(catalog().cluster(), id);
  };
  for (const Instant deadline = world_.now() + 3min; world_.now() < deadline;
       world_.RunFor(100ms)) {
    if (!std::ranges::all_of(nodes_, has_joined)) continue;
    ASSIGN_OR_RETURN(const cluster::Health health,
                     Await(cluster::CheckHealth(loop(), proxy(), loop().Now() + 1s)));
    const auto settled = [](const cluster::NodeHealth& node) {
      return node.answers() != node.member.dead() && !node.member.disk_full();
    };
    if (health.balanced && std::ranges::all_of(health.nodes, settled)) return absl::OkStatus();
  }
  return absl::DeadlineExceededError("the ring does not come to rest:" + DescribeChanges());
}

std::string Cluster::DescribeChanges() {
  const cluster::CatalogPtr last = proxy().catalog();
  wire::Request describe;
  describe.mutable_describe_node();
  std::string text;
  for (const wire::Member& member : last->cluster().members())
    text += "\n" + member.ShortDebugString();
  for (const wire::Partition* group : cluster::GroupsOf(last->cluster())) {
    if (!group->has_move() && !group->has_split()) continue;
    text += "\n" + group->ShortDebugString();
    for (NodeHost& node : nodes_) {
      const auto reply = Await(proxy().CallNode(node.address(), describe, loop().Now() + 1s));
      if (!reply.ok()) continue;
      for (const auto& replica : reply->node().replicas()) {
        if (replica.partition() == group->id())
          text += fmt::format("\n  {}: {}", node.address(), replica.ShortDebugString());
      }
    }
  }
  return text;
}

absl::Status Cluster::Converge() {
  // One by one, since even an idle group writes now and then, and its followers hear a little
  // later.
  std::set<uint64_t> agreed;
  for (int tries_left = 120;; world_.RunFor(250ms)) {
    RETURN_IF_ERROR(Balance());
    absl::Status equal = CompareReplicas(cluster::kCatalogGroup);
    for (const wire::Partition& partition : catalog().cluster().ring()) {
      if (agreed.contains(partition.id())) continue;
      absl::Status own = CompareReplicas({partition.id()});
      if (own.ok()) own = CheckTallies({partition.id()});
      if (own.ok()) agreed.insert(partition.id());
      equal.Update(own);
    }
    if (equal.ok()) equal = CheckNoRowIsStray();
    if (equal.ok() || --tries_left == 0) return equal;
  }
}

// By Owns, which must agree with the ranges that the replicas were compared by.
absl::Status Cluster::CheckNoRowIsStray() {
  for (NodeHost& node : nodes_) {
    if (!node.running() || !node.refusal().ok()) continue;
    Rows rows = RowsIn(node.disk(), store::Whole(store::Keyspace::kItem));
    rows.merge(RowsIn(node.disk(), store::Whole(store::Keyspace::kPartition)));
    for (const wire::Partition* group : cluster::GroupsOf(catalog().cluster())) {
      for (const auto& [key, row] : RowsOf(node, {group->id()})) {
        if (node::Owns(*group, key)) rows.erase(key);
      }
    }
    if (rows.empty()) continue;
    return absl::DataLossError(fmt::format("no group owns the row {} of {}",
                                           absl::CHexEscape(rows.begin()->first), node.address()));
  }
  return absl::OkStatus();
}

absl::Status Cluster::CheckTallies(PartitionId partition) {
  const wire::Partition& group = *catalog().FindGroup(partition);
  const Disk& disk = ReplicasOf(partition).front()->disk();
  node::Census census(disk, {group.first_token()}, {group.last_token()});
  census.Advance(SIZE_MAX);
  for (const std::string& table : node::NumberedPrefixes(disk, store::TablesPrefix(partition))) {
    census.counts().try_emplace(store::TableIn(table));
  }
  for (const auto& [table, found] : census.counts()) {
    const auto tally = node::RowCount::FromRow(disk.Get(store::TallyKey(partition, table)));
    if (tally.ToRow() == found.ToRow()) continue;
    return absl::DataLossError(fmt::format("partition {} counts {} rows of table {}, and has {}",
                                           partition, tally.count, table, found.count));
  }
  return absl::OkStatus();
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
  for (NodeHost& node : nodes_) {
    if (!node.running() || std::ranges::count(replicas, &node) > 0) continue;
    if (RowsOf(node, group).empty() && !node.disk().Get(store::ReplicaKey(group))) continue;
    return absl::DataLossError(fmt::format("{} keeps rows of group {}", node.address(), group));
  }
  return absl::OkStatus();
}

}  // namespace roundel::sim
