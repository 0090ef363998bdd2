// Scenarios in which nodes come and go, and replicas move.
#include "cluster/layout.h"
#include "node/store/keys.h"
#include "tests/sim/consumer.h"
#include "tests/sim/load.h"
#include "tests/sim/scenario.h"
#include "tests/sim/transfers.h"

namespace roundel::sim {
namespace {

using ::testing::Each;
using ::testing::Not;

class Elastic : public Scenario {
 public:
  using Scenario::Scenario;

  void Rest() { ASSERT_EQ(Converge(), absl::OkStatus()); }
  void Decommission(const NodeHost& node) { Do(Decommissioning(node.address())); }
  v1::DescribeClusterResponse Health() { return Do(v1::DescribeClusterRequest()); }

  // Moves every replica of every group to a node that had none.
  void ReplaceAllNodes() {
    const size_t old = nodes().size();
    for (int i = 0; i < 3; ++i) AddNode();
    Rest();
    for (size_t i = 0; i < old; ++i) Decommission(nodes()[i]);
    Rest();
  }

  // Adds one after another until the ring is at rest, and gives how many. None may fail.
  int64_t CountWhileMoving() {
    int64_t added = 0;
    for (Wait(100ms); added == 0 || !Health().balanced(); Wait(5ms)) {
      Do(Add({key.table, std::to_string(added++ % 50)}));
    }
    return added;
  }
};

TEST(Elasticity, GrowsToFiveAndBackWithoutAFailedRequest) {
  Elastic s({.partitions = 16, .loops = 2, .log_retention_bytes = 1 << 10});
  s.AddNode();
  s.AddNode();
  int64_t added = s.CountWhileMoving();
  s.Wait(5s);
  for (const auto health = s.Health(); const v1::NodeStatus& node : health.nodes()) {
    EXPECT_NEAR(node.replicas(), 9.6, 1);
    EXPECT_NEAR(node.leaders(), 3.2, 1);
  }
  EXPECT_LE(s.catalog().cluster().last_replica() - s.layout().cluster().last_replica(), 1.3 * 18);

  s.Decommission(s.nodes()[0]);
  s.Decommission(s.nodes()[3]);
  added += s.CountWhileMoving();
  s.Rest();
  EXPECT_EQ(s.Health().nodes().size(), 3);
  const std::vector<item::Item> items = *s.ScanAll(s.key.table);
  for (const item::Item& item : items) added -= *ValueOf(item);
  EXPECT_EQ(added, 0);
}

TEST(Elasticity, RefusesADecommissionThatLeavesTooFewOrNamesNoMember) {
  Elastic s({.nodes = 4, .partitions = 1});
  EXPECT_TRUE(absl::IsInvalidArgument(s.Execute(Decommissioning("x")).status()));
  s.Decommission(s.nodes()[0]);
  EXPECT_THAT(s.Execute(Decommissioning("node1")).status().ToString(),
              testing::HasSubstr("Too few nodes would remain: 2 live"));
  s.Rest();
  s.nodes()[0].Kill();
  s.nodes()[0].Start();
  s.Wait(5s);
  EXPECT_EQ(s.Health().nodes().size(), 3);
}

TEST(Elasticity, ASingleNodeGrowsIntoAReplicatedCluster) {
  Elastic s({.nodes = 1, .partitions = 2});
  s.Do(Put(s.key, 7));
  s.AddNode();
  s.AddNode();
  s.Rest();
  s.nodes()[0].Kill();
  EXPECT_EQ(s.Read(), 7);
  s.Do(Create("another"));
}

TEST(Elasticity, ADeadNodesReplicasAreRebuiltInItsZoneAndItComesBackEmpty) {
  Elastic s({.nodes = 6, .partitions = 4, .dead_after_seconds = 10, .zones = {"a", "b", "c"}});
  s.Do(Put(s.key, 7));
  NodeHost& lost = s.LeaderOf(cluster::kCatalogGroup);
  lost.CutPower();
  s.Wait(9s);
  EXPECT_EQ(s.catalog().cluster().last_replica(), s.layout().cluster().last_replica());
  s.Rest();
  EXPECT_EQ(s.Health().under_replicated(), 0);
  for (const wire::Partition* group : cluster::GroupsOf(s.catalog().cluster())) {
    EXPECT_THAT(s.ReplicasOf({group->id()}), Each(Not(&lost)));
    std::set<std::string> zones;
    for (const wire::Placement& replica : group->replicas()) {
      zones.insert(s.catalog().FindMember({replica.node()})->zone());
    }
    EXPECT_EQ(zones.size(), 3);
  }
  lost.Start();
  s.Rest();
  for (const auto health = s.Health(); const v1::NodeStatus& node : health.nodes())
    EXPECT_EQ(node.replicas(), 2);
  EXPECT_EQ(s.Read(), 7);
}

TEST(Elasticity, AMoveToANodeThatDiesIsCancelled) {
  Elastic s({.partitions = 4, .dead_after_seconds = 5});
  NodeHost& doomed = s.AddNode();
  ASSERT_TRUE(s.world().RunUntil([&] {
    return std::ranges::any_of(s.catalog().cluster().ring(), &wire::Partition::has_move);
  }));
  doomed.Kill();
  s.Rest();
  EXPECT_EQ(s.Health().under_replicated(), 0);
  EXPECT_EQ(s.Increment(), 1);
}

// Two of the three replicas that it once had a majority with are still there, with their old logs.
TEST(Stranger, RemovedReplicasThatComeBackAreNotAMajority) {
  Elastic s({.partitions = 1, .dead_after_seconds = 4});
  s.Do(Put(s.key, 1));
  s.routers()[1].process().Pause(60s);
  for (const int old : {0, 1}) {
    s.AddNode();
    s.Rest();
    s.nodes()[old].Kill();
    s.Rest();
  }
  s.Do(Put(s.key, 2));
  s.Wait(60s);
  s.Isolate({"node0", "node1", "router1"});
  s.nodes()[0].Start();
  s.nodes()[1].Start();
  EXPECT_TRUE(absl::IsUnavailable(s.Execute(Get(s.key), 1).status()));
  s.Heal();
  s.Rest();
  EXPECT_EQ(s.Read(1), 2);
}

TEST(Move, ARouterAndANodeThatSleptThroughItFindTheCatalogAgain) {
  Elastic s({.nodes = 4, .partitions = 1});
  s.Do(Put(s.key, 7));
  s.routers()[1].process().Pause(30s);
  s.ReplaceAllNodes();
  s.Wait(35s);
  EXPECT_EQ(s.Read(1), 7);
}

TEST(Move, ARouterFindsTheNewcomerBeforeTheCatalogHasHeardOfTheEnd) {
  Elastic s({.nodes = 1, .partitions = 1});
  s.Do(Put(s.key, 7));
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.catalog_change().has_end_move()) request.Clear();
  });
  s.AddNode();
  s.Wait(10s);
  ASSERT_TRUE(s.catalog().FindGroup(kFirstPartition)->has_move());
  s.network().Block({s.routers()[0].address(), "node0"});
  router::GetItemRequest get = Get(s.key);
  get.consistent_read = false;
  EXPECT_EQ(ValueOf(s.Do(get).item), 7);
}

TEST(Move, PagingNeitherSkipsNorRepeatsAnItem) {
  for (const bool scan : {false, true}) {
    Elastic s({.partitions = 2, .log_retention_bytes = 1 << 10});
    std::vector<Value> expected;
    for (int i = 0; i < 20; ++i) {
      s.Do(Put({s.key.table, s.key.partition, i}, i));
      expected.emplace_back(i);
    }
    std::vector<Value> seen;
    const auto page_through = [&](auto request) {
      request.options.limit = 7;
      do {
        const router::PageResponse page = s.Do(request);
        for (const item::EncodedItem& item : page.items) seen.push_back(ValueOf(item));
        if (!request.options.exclusive_start_key) s.ReplaceAllNodes();
        request.options.exclusive_start_key = page.last_evaluated_key;
      } while (request.options.exclusive_start_key);
    };
    scan ? page_through(router::ScanRequest{.table_name = s.key.table})
         : page_through(Query(s.key));
    EXPECT_EQ(seen, expected);
  }
}

TEST(Move, TakesAlongRetryRecordsStreamsAndIndexes) {
  Elastic s({.partitions = 2, .log_retention_bytes = 1 << 10, .clocks_agree = true});
  router::CreateTableRequest create = Create("kept");
  create.table.add_streams()->set_view(wire::Stream::NEW_AND_OLD_IMAGES);
  s.Do(create);
  s.Do(AddIndex("kept", GlobalIndex("by_p", StringKey("p"))));
  const Key key{"kept", "key"};
  Consumer consumer(s, {"kept"});
  s.Do(Add(key, "once"));
  ASSERT_EQ(consumer.CatchUp(), absl::OkStatus());
  s.Do(Add(key));

  s.ReplaceAllNodes();
  EXPECT_EQ(ValueOf(s.Do(Add(key, "once")).attributes), 1);
  EXPECT_EQ(ValueOf(s.Do(Add(key)).attributes), 3);
  EXPECT_EQ(consumer.CheckReplay(), absl::OkStatus());
  EXPECT_EQ(consumer.records().size(), 3);
  s.Wait(1s);
  EXPECT_EQ(*s.ScanAll("kept", "by_p"), *s.ScanAll("kept"));
}

TEST(Move, TakesAlongLocks) {
  Elastic s({.partitions = 3, .log_retention_bytes = 1 << 10});
  Key other = s.key;
  while (&s.layout().PartitionOf(other.token()) == &s.layout().PartitionOf(s.key.token())) {
    other.partition += '+';
  }
  s.Do(Put(s.key, 10));
  s.Do(Put(other, 10));
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_decide()) request.Clear();
  });
  EXPECT_FALSE(s.Execute(Transfer(s.key, other, 1), 0, 500ms).ok());
  s.ReplaceAllNodes();
  EXPECT_EQ(router::DescribeError(s.Execute(Add(s.key)).status()).name,
            "TransactionConflictException");
  s.RemoveTap();
  s.Wait(kLongestLock);
  EXPECT_EQ(s.Increment(), 11);
}

TEST(Move, IsTriedLessAndLessOftenOnANodeThatItFillsUp) {
  Elastic s({.partitions = 4});
  NodeHost& small = s.AddNode();
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    if (hop.to == small.address()) frame.clear_raft();
  });
  for (const Instant end = s.world().now() + 60s; s.world().now() < end; s.Wait(100ms)) {
    small.disk().set_nearly_full(
        std::ranges::any_of(s.catalog().cluster().ring(), &wire::Partition::has_move));
  }
  const uint64_t tried = s.catalog().cluster().last_replica() - s.layout().cluster().last_replica();
  EXPECT_THAT(tried, testing::AllOf(testing::Ge(6), testing::Le(12)));
}

TEST(Move, CapacityIsHeldOnTheNewNodes) {
  Elastic s({.partitions = 4, .burst_seconds = 1});
  s.Do(CreateProvisioned("metered", 100));
  s.ReplaceAllNodes();
  SteadyLoad load(s, "metered", SteadyLoad::Kind::kPut, 100, 200);
  load.Measure(3s);
  EXPECT_NEAR(load.Measure(10s), 100, 5);
}

}  // namespace
}  // namespace roundel::sim
