#include "ring/placement.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <map>
#include <random>
#include <set>

namespace roundel::ring {
namespace {

// They take the zones in turn.
std::vector<Host> Hosts(size_t count, const std::vector<std::string>& zones = {""}) {
  std::mt19937_64 random(count);
  std::vector<Host> hosts;
  while (hosts.size() < count) hosts.push_back({{random()}, zones[hosts.size() % zones.size()]});
  return hosts;
}

int Spread(const std::vector<Host>& hosts, std::map<NodeId, int> counts) {
  const auto [least, most] =
      std::ranges::minmax(hosts, {}, [&](const Host& host) { return counts[host.id]; });
  return counts[most.id] - counts[least.id];
}

TEST(Placement, CoversEveryTokenOnce) {
  for (const size_t count : {1, 2, 3, 32, 4096}) {
    const std::vector<Partition> ring = Place(Hosts(3), count);
    ASSERT_EQ(ring.size(), count);
    EXPECT_EQ(ring.front().first.value, 0);
    EXPECT_EQ(ring.back().last.value, std::numeric_limits<uint64_t>::max());
    for (size_t i = 1; i < count; ++i) {
      EXPECT_LT(ring[i].first, ring[i].last);
      EXPECT_EQ(ring[i].first.value, ring[i - 1].last.value + 1);
    }
  }
}

TEST(Placement, SharesReplicasAndLeadersAmongDistinctHosts) {
  for (size_t count = 1; count <= 12; ++count) {
    const std::vector<Host> hosts = Hosts(count);
    std::map<NodeId, int> held;
    std::map<NodeId, int> led;
    for (const Partition& partition : Place(hosts, 32)) {
      const std::set<NodeId> distinct(partition.replicas.begin(), partition.replicas.end());
      EXPECT_EQ(distinct.size(), std::min(count, kReplicas));
      EXPECT_EQ(distinct.size(), partition.replicas.size());
      for (const NodeId node : distinct) ++held[node];
      ++led[partition.replicas.front()];
    }
    EXPECT_LE(Spread(hosts, held), 1) << count << " hosts";
    EXPECT_LE(Spread(hosts, led), 2) << count << " hosts";
  }
}

TEST(Placement, UsesAsManyZonesAsThereAre) {
  for (const auto& zones : std::vector<std::vector<std::string>>{
           {"a", "b"}, {"a", "b", "c"}, {"a", "a", "a", "a", "b", "c"}, {"a", "b", "c", "d"}}) {
    const std::vector<Host> hosts = Hosts(8, zones);
    const std::set<std::string> available(zones.begin(), zones.end());
    for (const Partition& partition : Place(hosts, 32)) {
      std::set<std::string> used;
      for (const NodeId node : partition.replicas) {
        used.insert(std::ranges::find(hosts, node, &Host::id)->zone);
      }
      EXPECT_EQ(used.size(), std::min(available.size(), kReplicas));
    }
  }
}

TEST(Placement, DoesNotDependOnTheOrderOfHosts) {
  std::vector<Host> hosts = Hosts(7, {"a", "b", "c"});
  const std::vector<Partition> first = Place(hosts, 32);
  std::ranges::reverse(hosts);
  EXPECT_TRUE(
      std::ranges::equal(first, Place(hosts, 32), {}, &Partition::replicas, &Partition::replicas));
}

}  // namespace
}  // namespace roundel::ring
