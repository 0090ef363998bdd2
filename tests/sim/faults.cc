#include "tests/sim/faults.h"

#include <algorithm>
#include <array>

#include "cluster/layout.h"

namespace roundel::sim {
namespace {

// Longer than a leader puts up with a stalled disk.
constexpr Duration kLongestFault = 7s;

// Most faults end near an election timeout, where there is most to go wrong.
Duration FaultLength(World& world) {
  return world.Between(1ms, world.OneIn(6) ? kLongestFault : 2s);
}

template <typename Host>
void RestartLater(World& world, Host& host) {
  world.After(FaultLength(world), [&host] { host.Start(); });
}

void CutPowerOf(World& world, NodeHost& node) {
  node.CutPower(world.OneIn(2) ? SIZE_MAX : world.Below(node.disk().unsynced() + 1));
  RestartLater(world, node);
}

void CutPower(Cluster& cluster) { CutPowerOf(cluster.world(), cluster.AnyNode()); }

void Blackout(Cluster& cluster) {
  for (NodeHost& node : cluster.nodes()) CutPowerOf(cluster.world(), node);
}

void KillNode(Cluster& cluster) {
  NodeHost& node = cluster.AnyNode();
  node.Kill();
  RestartLater(cluster.world(), node);
}

void DrainNode(Cluster& cluster) {
  NodeHost& node = cluster.AnyNode();
  node.Drain([&cluster, &node] {
    node.Kill();
    RestartLater(cluster.world(), node);
  });
}

void KillRouter(Cluster& cluster) {
  RouterHost& router = cluster.AnyRouter();
  router.Kill();
  RestartLater(cluster.world(), router);
}

void PauseNode(Cluster& cluster) {
  cluster.AnyNode().process().Pause(FaultLength(cluster.world()));
}

void PauseRouter(Cluster& cluster) {
  cluster.AnyRouter().process().Pause(FaultLength(cluster.world()));
}

void SuspendNode(Cluster& cluster) {
  cluster.AnyNode().process().Suspend(FaultLength(cluster.world()));
}

void BlockForAWhile(Cluster& cluster, const std::vector<Network::Hop>& hops) {
  for (const Network::Hop& hop : hops) cluster.network().Block(hop);
  cluster.world().After(FaultLength(cluster.world()), [&cluster, hops] {
    for (const Network::Hop& hop : hops) cluster.network().Unblock(hop);
  });
}

// With a router on its side, a deposed leader has someone to mislead.
void Sever(Cluster& cluster) {
  std::vector<std::string> side{cluster.AnyNode().address()};
  if (cluster.world().OneIn(2)) side.push_back(cluster.AnyRouter().address());
  BlockForAWhile(cluster, cluster.HopsAround(side));
}

void SeverOneWay(Cluster& cluster) {
  std::vector<Network::Hop> hops = cluster.HopsAround({cluster.AnyNode().address()});
  std::erase_if(hops, [&](const Network::Hop& /*hop*/) { return cluster.world().OneIn(2); });
  BlockForAWhile(cluster, hops);
}

void BreakLinks(Cluster& cluster) { cluster.network().BreakLinks(cluster.AnyNode().address()); }

template <void (Disk::*Set)(bool)>
void AfflictDisk(Cluster& cluster) {
  NodeHost& node = cluster.AnyNode();
  (node.disk().*Set)(true);
  cluster.world().After(FaultLength(cluster.world()), [&node] { (node.disk().*Set)(false); });
}

void LoseFrames(Cluster& cluster) {
  Network& network = cluster.network();
  network.set_mishap_odds(3 + cluster.world().Below(50));
  cluster.world().After(FaultLength(cluster.world()), [&network] { network.set_mishap_odds(0); });
}

void JumpClock(Cluster& cluster) {
  (cluster.world().OneIn(3) ? cluster.AnyRouter().process() : cluster.AnyNode().process())
      .JumpClock();
}

void Join(Cluster& cluster) {
  constexpr size_t kMostNodes = 6;
  if (cluster.nodes().size() < kMostNodes) cluster.AddNode();
}

// The catalog may refuse, or never hear of it.
void Decommission(Cluster& cluster) {
  wire::Request request;
  request.mutable_catalog_change()->set_decommission(cluster.AnyNode().address());
  cluster.Spawn(cluster.proxy().CallCatalog(request, cluster.loop().Now() + 3s));
}

// Two in quick succession, so that a request can be behind by both. Either may be refused.
void SplitPartitions(Cluster& cluster) {
  for (const Duration delay : {Duration(), cluster.world().Between({}, 1s)}) {
    cluster.world().After(delay, [&cluster] {
      v1::SplitPartitionRequest request;
      request.set_partition(1 + cluster.world().Below(cluster.catalog().cluster().ring_size()));
      cluster.Spawn(cluster.AnyRouter().Send(request));
    });
  }
}

// Only one in a run, and only while every group has three replicas: no store survives more. A node
// that is its own only seed could not join again.
bool MayLoseData(Cluster& cluster) {
  const auto whole = [](const wire::Partition* group) {
    return group->replicas_size() == ring::kReplicas && !group->has_move();
  };
  const Tally& tally = cluster.world().tally();
  return !tally.contains("disks lost") && !tally.contains("blocks lost") &&
         cluster.layout().cluster().members_size() > 1 &&
         std::ranges::all_of(cluster::GroupsOf(cluster.catalog().cluster()), whole);
}

void LoseDisk(Cluster& cluster) {
  if (!MayLoseData(cluster)) return;
  cluster.world().Count("disks lost");
  NodeHost& node = cluster.AnyNode();
  node.CutPower();
  node.EmptyDisk();
  RestartLater(cluster.world(), node);
}

void LoseBlock(Cluster& cluster) {
  if (!MayLoseData(cluster)) return;
  World& world = cluster.world();
  NodeHost& node = cluster.AnyNode();
  node.CutPower();
  const auto keyspace = static_cast<store::Keyspace>(std::string_view("iilp")[world.Below(4)]);
  if (const Rows rows = RowsIn(node.disk(), store::Whole(keyspace)); !rows.empty()) {
    world.Count("blocks lost");
    if (!node.LoseRow(std::next(rows.begin(), world.Below(rows.size()))->first).ok()) {
      node.EmptyDisk();
    }
  }
  RestartLater(world, node);
}

// It is refused while a node is down, so it is tried several times. Each may be cut short at any
// step.
void FinishUpgrade(Cluster& cluster) {
  for (Duration delay{}; delay < 5s; delay += 500ms) {
    cluster.world().After(
        delay, [&cluster] { cluster.Spawn(cluster.AnyRouter().Send(v1::FinishUpgradeRequest())); });
  }
}

struct Fault {
  const char* name;
  void (*inject)(Cluster&);
};

constexpr std::array kFaults{
    Fault{"power cuts", CutPower},
    Fault{"power cuts of all nodes", Blackout},
    Fault{"nodes killed", KillNode},
    Fault{"nodes drained", DrainNode},
    Fault{"nodes paused", PauseNode},
    Fault{"nodes suspended", SuspendNode},
    Fault{"routers killed", KillRouter},
    Fault{"routers paused", PauseRouter},
    Fault{"partitions", Sever},
    Fault{"one-way partitions", SeverOneWay},
    Fault{"links broken", BreakLinks},
    Fault{"disks stalled", AfflictDisk<&Disk::set_stalled>},
    Fault{"disks slow to read", AfflictDisk<&Disk::set_slow_reads>},
    Fault{"disks congested", AfflictDisk<&Disk::set_congested>},
    Fault{"disks nearly full", AfflictDisk<&Disk::set_nearly_full>},
    Fault{"disks at risk", LoseDisk},
    Fault{"blocks at risk", LoseBlock},
    Fault{"upgrades", FinishUpgrade},
    Fault{"spells of loss and disorder", LoseFrames},
    Fault{"clock jumps", JumpClock},
    Fault{"splits asked for", SplitPartitions},
    Fault{"joins", Join},
    Fault{"decommissions", Decommission},
};

}  // namespace

void InjectFaults(Cluster& cluster, Duration duration) {
  World& world = cluster.world();
  // Some bugs need one fault again and again, and hide when all kinds are mixed.
  std::vector<Fault> chosen{kFaults[world.Below(kFaults.size())]};
  for (const Fault& fault : kFaults) {
    if (world.OneIn(2)) chosen.push_back(fault);
  }
  if (cluster.catalog().level() == 1 && world.OneIn(2)) FinishUpgrade(cluster);
  // Moves and splits must meet the other faults often.
  if (world.OneIn(2)) chosen.insert(chosen.end(), 4, {"splits asked for", SplitPartitions});
  if (world.OneIn(2)) chosen.insert(chosen.end(), 2, {"joins", Join});
  if (world.OneIn(2)) chosen.insert(chosen.end(), 2, {"decommissions", Decommission});
  const Duration longest_calm = world.Between(500ms, 3s);
  cluster.network().set_longest_delay(world.OneIn(2) ? 5ms : 200ms);
  for (const Instant end = world.now() + duration; world.now() < end;) {
    world.RunFor(world.Between({}, longest_calm));
    const Fault& fault = chosen[world.Below(chosen.size())];
    world.Count(fault.name);
    fault.inject(cluster);
  }
  cluster.network().set_longest_delay({});
  cluster.network().set_mishap_odds(0);
}

void EndFaults(Cluster& cluster) {
  const auto paused = [](auto& host) { return host.process().paused(); };
  for (cluster.Heal(); std::ranges::any_of(cluster.nodes(), &NodeHost::draining) ||
                       std::ranges::any_of(cluster.nodes(), paused) ||
                       std::ranges::any_of(cluster.routers(), paused);
       cluster.Heal()) {
    cluster.world().RunFor(100ms);
  }
}

std::vector<std::string> FaultNames() {
  std::vector<std::string> names;
  names.reserve(kFaults.size());
  for (const Fault& fault : kFaults) names.emplace_back(fault.name);
  return names;
}

}  // namespace roundel::sim
