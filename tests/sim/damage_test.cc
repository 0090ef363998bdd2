// Scenarios in which blocks go bad, a node keeps crashing, or a clock is wrong.
#include "tests/sim/streamed.h"

namespace roundel::sim {
namespace {

using ::testing::ElementsAre;

std::string ItemRowOf(Scenario& s, NodeHost& node, PartitionId partition) {
  return s.RowsOf(node, partition).begin()->first;
}

TEST(BadBlocks, OnEachOfTwoNodesLoseOneReplicaEachAndHeal) {
  Scenario s({.partitions = 4});
  s.nodes()[2].Kill();
  for (int i = 0; i < 40; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i));
  s.Wait(1s);
  for (const int i : {0, 1}) {
    const PartitionId partition{1U + i};
    NodeHost& node = s.nodes()[i];
    node.Kill();
    EXPECT_THAT(node.LoseRow(ItemRowOf(s, node, partition)).value(), ElementsAre(partition));
  }
  s.Heal();
  for (int i = 0; i < 40; ++i)
    EXPECT_EQ(ValueOf(s.Do(Get({s.key.table, std::to_string(i)})).item), i);
  s.Wait(10s);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(s.Do(v1::DescribeClusterRequest()).under_replicated(), 0);
  EXPECT_EQ(s.catalog().cluster().last_replica(), s.layout().cluster().last_replica() + 2);
}

TEST(BadBlocks, ALostReplicaDoesNotVote) {
  Scenario s;
  NodeHost& damaged = s.Replica(1);
  s.Replica(2).Kill();
  s.Do(Put(s.key, 1));
  s.Wait(1s);
  s.Replica(0).Kill();
  damaged.Kill();
  ASSERT_EQ(damaged.LoseRow(ItemRowOf(s, damaged, s.partition())).status(), absl::OkStatus());
  damaged.Start();
  s.Replica(2).Start();
  EXPECT_TRUE(absl::IsUnavailable(s.Execute(Get(s.key)).status()));
  s.Heal();
  EXPECT_EQ(s.Read(), 1);
}

TEST(BadBlocks, InTheOnlyCopyAreNotGivenUp) {
  Scenario s({.nodes = 1, .partitions = 1});
  s.Do(Put(s.key, 1));
  NodeHost& node = s.nodes()[0];
  node.Kill();
  EXPECT_TRUE(absl::IsDataLoss(node.LoseRow(ItemRowOf(s, node, s.partition())).status()));
}

TEST(CrashLoop, TheNodeIsReplacedEvenIfItLeadsTheCatalog) {
  Scenario s({.nodes = 4, .partitions = 4, .clocks_agree = true, .dead_after_seconds = 10});
  NodeHost& crashing = s.LeaderOf(cluster::kCatalogGroup);
  const auto replicas_held = [&] { return RowsIn(crashing.disk(), store::Prefixed("rr")).size(); };
  for (int crash = 0; crash < 10; ++crash) {
    if (crash == 1) {
      EXPECT_GT(replicas_held(), 0);
    }
    crashing.Kill();
    s.Wait(500ms);
    crashing.Start();
    s.Wait(4s);
  }
  EXPECT_EQ(replicas_held(), 0);
  EXPECT_EQ(s.Do(v1::DescribeClusterRequest()).under_replicated(), 0);

  s.Wait(20s);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_GT(replicas_held(), 0);
}

TEST(CrashLoop, CleanRestartsAreNone) {
  Scenario s({.nodes = 4, .partitions = 4, .clocks_agree = true, .dead_after_seconds = 10});
  NodeHost& node = s.nodes()[0];
  for (int restart = 0; restart < 10; ++restart) {
    node.Drain([&] { node.Kill(); });
    EXPECT_TRUE(s.world().RunUntil([&] { return !node.running(); }));
    node.Start();
    s.Wait(4s);
  }
  EXPECT_EQ(s.catalog().cluster().last_replica(), s.layout().cluster().last_replica());
}

TEST(WrongClock, FarAheadExpiresAndTrimsNothing) {
  Streamed s;
  s.SetRetention(60s);
  s.Expire(true);
  router::PutItemRequest put = Put(s.key, 1);
  put.item.Put(kExpiresAt, item::Number(UnixSeconds(s) + 40));
  s.Do(put);
  s.Leader().process().SetClockError(24h);
  s.Wait(30s);
  EXPECT_EQ(s.Read(), 1);
  EXPECT_EQ(s.CountStreamRows(), 3);

  // Nor does it put anything off.
  s.Wait(15s);
  EXPECT_EQ(s.Read(), Value());
  s.Wait(80s);
  EXPECT_TRUE(s.PeekAt(s.Leader()).stream_page().records().empty());
}

TEST(WrongClock, FarBehindBackdatesNoRecord) {
  Streamed s;
  s.SetRetention(60s);
  s.Leader().process().SetClockError(-24h);
  s.Wait(2s);
  s.Do(Put(s.key, 1));
  s.Leader().process().SetClockError({});
  s.Wait(30s);
  EXPECT_THAT(s.Story(), ElementsAre("1"));
}

TEST(WrongClock, ThatHasDatedRecordsAheadDoesNotStopTheTrimming) {
  Streamed s;
  s.SetRetention(20s);
  s.Replica(2).Kill();
  s.Wait(15s);
  s.Leader().process().SetClockError(24h);
  for (int i = 0; i < 5; ++i) s.Do(Put(s.key, i));
  s.Leader().process().SetClockError({});
  s.Wait(2s);
  for (int i = 5; i < 50; ++i) s.Do(Put(s.key, i));
  s.Wait(30s);
  EXPECT_TRUE(s.PeekAt(s.Leader()).stream_page().records().empty());
}

TEST(WrongClock, OfTheCatalogsLeaderRetiresNoStream) {
  Streamed s;
  s.Do(Put(s.key, 1));
  s.Do(DisableStream(s.key.table));
  s.LeaderOf(cluster::kCatalogGroup).process().SetClockError(48h);
  s.Wait(30s);
  EXPECT_EQ(s.Catalog()->FindTable(s.key.table)->entry.streams_size(), 1);
}

}  // namespace
}  // namespace roundel::sim
