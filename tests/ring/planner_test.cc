#include "ring/planner.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <ranges>
#include <set>
#include <span>

namespace roundel::ring {
namespace {

// A ring whose moves end in any order.
class PlannedRing {
 public:
  PlannedRing(size_t nodes, size_t partitions, std::vector<std::string> zones = {""})
      : zones_(std::move(zones)) {
    Add(nodes);
    for (const Partition& placed : Place(hosts, partitions)) {
      groups.push_back({placed.first, placed.last, placed.replicas});
    }
  }

  // They take the zones in turn.
  void Add(size_t nodes) {
    for (; nodes > 0; --nodes) hosts.push_back({{random_()}, zones_[hosts.size() % zones_.size()]});
  }

  // Gives how many replicas moved.
  int Settle() {
    int moved = 0;
    do {
      for (Group& group : groups) {
        if (group.under_way && random_() % 4 != 0) End(group);
      }
      for (const auto& [group, move] : PlanMoves(hosts, groups)) {
        EXPECT_FALSE(groups[group].under_way);
        groups[group].under_way = move;
        ++moved;
      }
    } while (
        std::ranges::any_of(groups, [](const Group& each) { return each.under_way.has_value(); }));
    return moved;
  }

  std::map<NodeId, int> Loads() const {
    std::map<NodeId, int> loads;
    for (const Group& group : groups) {
      for (const NodeId node : group.replicas) ++loads[node];
    }
    return loads;
  }

  // Settles, and expects even hosts for no more than 1.3 times the moves that those must take.
  void ExpectThriftyBalance() {
    std::map<NodeId, int> before = Loads();
    const int moved = Settle();
    std::erase_if(hosts, [](const Host& host) { return host.standing != Standing::kSound; });
    std::map<NodeId, int> after = Loads();
    EXPECT_EQ(after.size(), hosts.size());
    const double even =
        static_cast<double>(groups.size() * kReplicas) / static_cast<double>(hosts.size());
    int necessary = 0;
    for (const Host& host : hosts) {
      EXPECT_LE(std::abs(after[host.id] - even), std::max(1.0, 0.15 * even));
      necessary += std::max(0, after[host.id] - before[host.id]);
    }
    EXPECT_GT(necessary, 0);
    EXPECT_LE(moved, 1.3 * necessary);
  }

  size_t ZonesOf(const Group& group) const {
    std::set<std::string> zones;
    for (const NodeId node : group.replicas)
      zones.insert(std::ranges::find(hosts, node, &Host::id)->zone);
    return zones.size();
  }

  std::vector<Host> hosts;
  std::vector<Group> groups;

 private:
  static void End(Group& group) {
    const Move move = *std::exchange(group.under_way, std::nullopt);
    EXPECT_EQ(std::ranges::count(group.replicas, move.to), 0);
    EXPECT_EQ(std::erase(group.replicas, move.from), move.from != NodeId{} ? 1 : 0);
    group.replicas.push_back(move.to);
  }

  std::vector<std::string> zones_;
  std::mt19937_64 random_{1};
};

TEST(Planner, LeavesANewRingAlone) {
  for (const size_t nodes : {1, 2, 3, 4, 7}) EXPECT_EQ(PlannedRing(nodes, 32).Settle(), 0) << nodes;
}

TEST(Planner, GrowsAndShrinksEvenlyAndMovesLittle) {
  struct Case {
    size_t nodes;
    size_t more;
    size_t partitions;
  };
  for (const auto [nodes, more, partitions] :
       {Case{3, 2, 32}, Case{3, 6, 32}, Case{199, 1, 4096}, Case{150, 50, 4096}}) {
    SCOPED_TRACE(testing::Message() << nodes << " and " << more);
    PlannedRing ring(nodes, partitions);
    ring.Add(more);
    ring.ExpectThriftyBalance();
    for (size_t i = 0; i < more; ++i) ring.hosts[i].standing = Standing::kLeaving;
    ring.ExpectThriftyBalance();
  }
}

TEST(Planner, GrowsGroupsToThreeReplicas) {
  PlannedRing ring(1, 8);
  ring.Add(3);
  ring.Settle();
  for (const Group& group : ring.groups) EXPECT_EQ(group.replicas.size(), kReplicas);
  for (const auto& [node, load] : ring.Loads()) EXPECT_EQ(load, 6);
}

TEST(Planner, KeepsEachGroupInEveryZone) {
  PlannedRing ring(3, 64, {"a", "b", "c"});
  ring.Add(4);
  ring.Settle();
  ring.hosts[1].standing = Standing::kDead;
  ring.Settle();
  for (const Group& group : ring.groups) EXPECT_EQ(ring.ZonesOf(group), 3);
  EXPECT_EQ(ring.Loads()[ring.hosts[4].id], 64);
  EXPECT_EQ(ring.Loads()[ring.hosts[5].id], 32);
}

TEST(Planner, SpreadsIntoANewZoneAndMakesDoWithoutALostOne) {
  PlannedRing ring(4, 16, {"a", "a", "b", "b", "c"});
  ring.Add(1);
  ring.Settle();
  for (const Group& group : ring.groups) EXPECT_EQ(ring.ZonesOf(group), 3);
  ring.hosts[4].standing = Standing::kDead;
  EXPECT_EQ(ring.Settle(), 16);
  for (const Group& group : ring.groups) EXPECT_EQ(ring.ZonesOf(group), 2);
}

TEST(Planner, GivesNothingToAFullHostAndEvensOutNothingBesideASuspect) {
  PlannedRing ring(3, 32);
  ring.Add(1);
  ring.hosts[3].standing = Standing::kFull;
  EXPECT_EQ(ring.Settle(), 0);
  ring.hosts[3].standing = Standing::kSound;
  ring.hosts[0].standing = Standing::kSuspect;
  EXPECT_EQ(ring.Settle(), 0);
  ring.hosts[0].standing = Standing::kDead;
  EXPECT_THAT(PlanMoves(ring.hosts, ring.groups), testing::SizeIs(4));
  EXPECT_EQ(ring.Settle(), 32);
}

TEST(Planner, SpreadsLeaders) {
  PlannedRing ring(3, 64);
  ring.Add(4);
  ring.Settle();
  EXPECT_TRUE(SpreadLeaders(ring.groups));
  EXPECT_FALSE(SpreadLeaders(ring.groups));
  std::map<NodeId, int> led;
  for (const Group& group : ring.groups) ++led[group.replicas.front()];
  for (const Host& host : ring.hosts) EXPECT_NEAR(led[host.id], 9, 1);
}

// The ratio of the heaviest host to the lightest.
double Spread(const PlannedRing& ring, int64_t Weight::* measure, size_t copies = kReplicas) {
  std::map<NodeId, int64_t> sums;
  for (const Host& host : ring.hosts) sums[host.id] = 0;
  for (const Group& group : ring.groups) {
    for (size_t i = 0; i < copies; ++i) sums[group.replicas[i]] += group.weight.*measure;
  }
  const auto [least, most] = std::ranges::minmax(sums | std::views::values);
  return static_cast<double>(most) / static_cast<double>(least);
}

TEST(Planner, EvensOutBytesAndNotCounts) {
  PlannedRing ring(3, 40);
  for (size_t i = 0; i < ring.groups.size(); ++i) ring.groups[i].weight.size = i % 4 == 0 ? 60 : 5;
  ring.Add(3);
  ring.Settle();
  EXPECT_LT(Spread(ring, &Weight::size), 1.2);
  // A little growth moves nothing.
  for (size_t i = 0; i < 8; ++i) ring.groups[i].weight.size += 1;
  EXPECT_EQ(ring.Settle(), 0);
}

TEST(Planner, SpreadsHotGroupsAndTheirLeaders) {
  PlannedRing ring(6, 48);
  for (Group& group : std::span(ring.groups).first(16)) {
    group.replicas = ring.groups[0].replicas;
    group.weight.load = 600;
  }
  ring.Settle();
  SpreadLeaders(ring.groups);
  EXPECT_LT(Spread(ring, &Weight::load), 1.35);
  EXPECT_LE(Spread(ring, &Weight::load, 1), 2);
  EXPECT_EQ(ring.Settle(), 0);
  EXPECT_FALSE(SpreadLeaders(ring.groups));
}

TEST(Planner, KeepsDataEvenBesideOneHotKey) {
  PlannedRing ring(6, 60);
  for (Group& group : ring.groups) group.weight = {30, 10};
  ring.groups[0].weight.load = 50'000;
  EXPECT_EQ(ring.Settle(), 0);
}

TEST(Planner, SplitsWhatIsLargeOrHotOrTooFew) {
  const auto ids = [](const std::vector<PlannedSplit>& splits) {
    std::vector<size_t> groups(splits.size());
    std::ranges::transform(splits, groups.begin(), &PlannedSplit::group);
    return groups;
  };
  std::vector<Group> groups = PlannedRing(3, 8).groups;
  EXPECT_THAT(PlanSplits(groups, 0, 8), testing::IsEmpty());
  EXPECT_THAT(PlanSplits(groups, 1, 11), testing::SizeIs(2));

  groups[1].weight.size = kSplitWeight;
  groups[2].weight.size = kSplitWeight - 1;
  groups[3].weight.load = 5000;
  groups[4].weight.load = 600;
  EXPECT_THAT(ids(PlanSplits(groups, 0, 3)), testing::ElementsAre(1, 3));
  EXPECT_THAT(ids(PlanSplits(groups, 0, 1)), testing::ElementsAre(1));
  EXPECT_THAT(ids(PlanSplits(groups, 100, 3)), testing::ElementsAre(1));
  EXPECT_THAT(PlanSplits(groups, kMostPartitions, 3), testing::IsEmpty());

  groups[1].under_way = Move();
  groups[3].last = groups[3].first;
  EXPECT_THAT(PlanSplits(groups, 0, 3), testing::IsEmpty());
}

}  // namespace
}  // namespace roundel::ring
