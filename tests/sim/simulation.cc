#include "tests/sim/simulation.h"

#include <array>

#include "base/status.h"
#include "node/store/record.h"
#include "ring/placement.h"
#include "tests/sim/changes.h"
#include "tests/sim/faults.h"
#include "tests/sim/indexes.h"
#include "tests/sim/recreation.h"
#include "tests/sim/registers.h"
#include "tests/sim/relay.h"
#include "tests/sim/searches.h"
#include "tests/sim/transfers.h"
#include "tests/sim/triggered.h"
#include "tests/sim/undo.h"

namespace roundel::sim {
namespace {

constexpr Duration kFaultyTime = 20s;

Shape DrawShape(uint64_t seed) {
  World dice(~seed);
  constexpr std::array kNodeCounts{1, 3, 3, 3, 3, 3, 4, 5};
  Shape shape;
  shape.nodes = kNodeCounts[dice.Below(kNodeCounts.size())];
  shape.routers = 2 + dice.Below(2);
  shape.partitions = 1 + dice.Below(4);
  shape.loops = 1 + dice.Below(3);
  // So little that a replica that is away for a moment needs a snapshot.
  if (!dice.OneIn(3)) shape.log_retention_bytes = 1024 << dice.Below(5);
  shape.slowest_sync = dice.OneIn(3) ? 30ms : 2ms;
  shape.router_options.wait_for_indexes = dice.OneIn(3);
  if (dice.OneIn(2)) shape.dead_after_seconds = 4;
  if (dice.OneIn(2)) shape.scrub_every_seconds = 7;
  if (dice.OneIn(2)) shape.level = 1;
  // Items are small, so only then do reads and writes run on the bulk loop.
  if (dice.OneIn(3)) shape.quick_work = dice.Below(1000);
  if (dice.OneIn(4)) shape.split_size_bytes = 1024 << dice.Below(4);
  // A few kilobytes, so that the vectors come and go from memory.
  if (dice.OneIn(3)) shape.vector_share = 2e-6 * (1 + dice.Below(8));
  return shape;
}

// No fault so far has made a disk lose what it had synced, unless it lost all knowledge of it too.
absl::Status CheckNoneIsSuspected(Cluster& cluster) {
  for (NodeHost& node : cluster.nodes()) RETURN_IF_ERROR(node.refusal());
  ASSIGN_OR_RETURN(const auto health, cluster.Execute(v1::DescribeClusterRequest()));
  if (health.halted().empty()) return absl::OkStatus();
  return absl::InternalError("a replica is halted: " + health.halted(0).reason());
}

// Only once the faults are over, since those who know better must be within reach.
absl::Status ReturnFromOldCopy(Cluster& cluster, NodeHost& node, std::unique_ptr<Disk> copy) {
  const auto alive = [](const wire::Member& member) { return !member.dead() && !member.leaving(); };
  const NodeId id{store::DecodeNumber(copy->Get(store::kNodeIdKey))};
  if (std::ranges::count_if(cluster.catalog().cluster().members(), alive) < 3 ||
      cluster.catalog().FindMember(id) == nullptr ||
      cluster.layout().cluster().members_size() == 1) {
    return absl::OkStatus();
  }
  // A restart makes the copy an old one, even if the node has since been idle.
  node.Kill();
  node.Start();
  cluster.world().RunFor(2s);
  node.Kill();
  node.ReplaceDisk(std::move(copy));
  node.Start();
  if (!cluster.world().RunUntil([&] { return absl::IsDataLoss(node.refusal()); }, 5s)) {
    return absl::InternalError("an old copy was not found out");
  }
  cluster.world().Count("old copies refused");
  node.Kill();
  node.EmptyDisk();
  node.Start();
  return cluster.Balance();
}

// The workloads leave few groups idle among the faults. So a leader is cut off, with a router, once
// all is quiet. The others must replace it, and it must serve no read.
absl::Status CutOffAQuietLeader(Cluster& cluster) {
  const auto whole = [](const wire::Partition& group) {
    return group.replicas_size() == ring::kReplicas;
  };
  if (!std::ranges::all_of(cluster.catalog().cluster().ring(), whole)) return absl::OkStatus();
  const Key key{"quiet", "key"};
  RETURN_IF_ERROR(cluster.Execute(Create(key.table)).status());
  cluster.world().RunFor(5s);
  RETURN_IF_ERROR(cluster.Execute(Put(key, 1), 1).status());
  cluster.world().RunFor(2s);

  NodeHost& leader = cluster.LeaderOf({cluster.catalog().PartitionOf(key.token()).id()});
  cluster.Isolate({leader.address(), cluster.routers()[1].address()});
  // Then it finds the read waiting, and has had no time to notice anything.
  const Instant resumes_at = cluster.world().now() + 6s;
  if (cluster.world().OneIn(2)) leader.process().Pause(6s);
  cluster.world().RunFor(3s);
  cluster.world().Count("quiet leaders cut off");
  absl::Status verdict = cluster.Execute(Put(key, 2)).status();
  if (leader.process().paused()) cluster.world().RunFor(resumes_at - 100ms - cluster.world().now());
  if (const auto read = cluster.Execute(Get(key), 1, 1s); read.ok() && ValueOf(read->item) != 2) {
    verdict.Update(absl::DataLossError("a leader that was cut off served a stale read"));
  }
  cluster.Heal();
  return WithContext(verdict, "when all was quiet");
}

}  // namespace

Report Simulate(uint64_t seed) {
  const bool streamed = seed % 3 == 0;
  Shape shape = DrawShape(seed);
  shape.clocks_agree = streamed;
  Cluster cluster(seed, shape);
  std::vector<std::unique_ptr<Workload>> workloads;
  workloads.push_back(std::make_unique<Registers>(cluster));
  workloads.push_back(std::make_unique<Counters>(cluster));
  // A third of the rest, to keep a run short.
  if (streamed) {
    workloads.push_back(std::make_unique<Changes>(cluster));
    workloads.push_back(std::make_unique<Undo>(cluster));
    if (seed % 2 == 1) workloads.push_back(std::make_unique<Triggered>(cluster));
  } else if (seed % 3 == 1) {
    workloads.push_back(std::make_unique<Transfers>(cluster));
    workloads.push_back(std::make_unique<Relay>(cluster));
  } else {
    workloads.push_back(std::make_unique<Indexes>(cluster));
    workloads.push_back(std::make_unique<Recreation>(cluster));
    workloads.push_back(std::make_unique<Searches>(cluster));
  }
  // Then a generation of retry records ends among the faults.
  if (cluster.world().OneIn(4)) {
    cluster.world().RunFor(2 * (cluster::kRetryWindow + cluster::kLongestCall) - 3s);
  }

  for (const auto& workload : workloads) workload->Start(4);
  NodeHost& copied = cluster.AnyNode();
  std::unique_ptr<Disk> copy;
  if (cluster.world().OneIn(4)) {
    cluster.world().After(cluster.world().Between({}, kFaultyTime),
                          [&] { copy = copied.CopyDisk(); });
  }
  InjectFaults(cluster, kFaultyTime);
  for (const auto& workload : workloads) workload->Stop();
  EndFaults(cluster);

  absl::Status verdict = cluster.Balance();
  for (const auto& workload : workloads) verdict.Update(workload->Finish());
  verdict.Update(CheckNoneIsSuspected(cluster));
  if (copy && verdict.ok()) {
    verdict.Update(cluster.Converge());
    verdict.Update(ReturnFromOldCopy(cluster, copied, std::move(copy)));
    verdict.Update(CheckNoneIsSuspected(cluster));
  }
  verdict.Update(cluster.Converge());
  if (verdict.ok() && cluster.world().OneIn(3)) verdict.Update(CutOffAQuietLeader(cluster));
  if (cluster.Metric("roundel_scrub_mismatches_total") > 0) {
    verdict.Update(absl::DataLossError("a scrub found replicas that differ"));
  }
  World& world = cluster.world();
  const wire::Cluster& last = cluster.catalog().cluster();
  world.Count("replicas made", last.last_replica() - cluster.layout().cluster().last_replica());
  world.Count("splits", last.ring_size() - shape.partitions);
  world.Count("levels raised", cluster.catalog().level() - shape.level);
  world.Count("nodes decommissioned", last.decommissioned_size());
  world.Count("bulk slices", cluster.Metric("roundel_bulk_slices_total"));
  world.Count("prefetches", cluster.Metric("roundel_prefetches_total"));
  world.Count("elections", cluster.Metric("roundel_elections_total"));
  world.Count("snapshots installed", cluster.Metric("roundel_snapshots_installed_total"));
  return {verdict, world.tally(), world.digest()};
}

}  // namespace roundel::sim
