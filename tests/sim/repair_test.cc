// Scenarios in which a disk fills, a replica goes wrong, or a majority is lost.
#include "cluster/recover.h"
#include "node/store/keys.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

TEST(FullDisk, RefusesGrowthAndServesReadsAndDeletes) {
  Scenario s;
  const Key other{s.key.table, "other"};
  s.Do(Put(s.key, 1));
  s.Replica(2).disk().set_nearly_full(true);
  s.Wait(1s);
  for (const absl::Status& refusal :
       {s.Execute(Put(s.key, 2)).status(), s.Execute(Add(s.key)).status(),
        s.Execute(Transfer(s.key, other, 1)).status()}) {
    EXPECT_EQ(router::DescribeError(refusal).name, "DiskFullException");
    EXPECT_THAT(refusal.ToString(), testing::HasSubstr(s.Replica(2).address()));
    EXPECT_FALSE(OutcomeUnknown(refusal));
  }
  EXPECT_EQ(s.Read(), 1);
  s.Do(Delete(s.key));
  s.Replica(2).disk().set_nearly_full(false);
  s.Wait(1s);
  EXPECT_EQ(s.Increment(), 1);
}

// Changes the item's row behind the replica's back, as a fault that no checksum sees would.
void Corrupt(NodeHost& node, char mask = 1) {
  auto [key, row] = *RowsIn(node.disk(), store::Whole(store::Keyspace::kItem)).begin();
  row.front() = static_cast<char>(row.front() ^ mask);
  store::Batch batch;
  batch.Put(key, row);
  node.disk().Write(batch);
}

std::vector<std::string> Dissenters(Scenario& s) {
  v1::VerifyPartitionRequest request;
  request.set_partition(s.partition().value);
  const v1::VerifyPartitionResponse report = s.Do(request);
  EXPECT_EQ(report.replicas_size(), 3);
  std::vector<std::string> addresses;
  for (const auto& replica : report.replicas()) {
    if (replica.verdict() == v1::VerifyPartitionResponse::VERDICT_DIFFERS)
      addresses.push_back(replica.address());
  }
  return addresses;
}

TEST(Scrub, FindsAndRebuildsACorruptLeaderOrFollower) {
  for (const int rank : {0, 2}) {
    Scenario s;
    s.Do(Put(s.key, 1));
    ASSERT_EQ(s.Converge(), absl::OkStatus());
    EXPECT_THAT(Dissenters(s), testing::IsEmpty());
    NodeHost& victim = s.Replica(rank);
    const Rows sound = RowsIn(victim.disk(), store::Whole(store::Keyspace::kItem));
    Corrupt(victim);
    EXPECT_THAT(Dissenters(s), testing::ElementsAre(victim.address()));
    EXPECT_EQ(s.Converge(), absl::OkStatus());
    EXPECT_EQ(RowsIn(victim.disk(), store::Whole(store::Keyspace::kItem)), sound);
    EXPECT_THAT(Dissenters(s), testing::IsEmpty());
  }
}

TEST(Scrub, StopsAMoveThatWouldCopyACorruptLeader) {
  Scenario s({.partitions = 1, .log_retention_bytes = 1 << 10});
  s.Do(Put(s.key, 1));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  const Rows sound = RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kItem));
  const std::string corrupt = s.Replica(0).address();
  const std::string leaving = s.Replica(2).address();
  Corrupt(s.Replica(0));
  NodeHost& newcomer = s.AddNode();
  s.Wait(3s);
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    if (hop.to == newcomer.address()) frame.clear_raft();
  });
  s.Do(Decommissioning(leaving));
  s.Wait(1s);
  ASSERT_TRUE(s.catalog().FindGroup(s.partition())->has_move());
  EXPECT_THAT(Dissenters(s), testing::ElementsAre(corrupt));
  s.Wait(10s);
  s.RemoveTap();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(RowsIn(newcomer.disk(), store::Whole(store::Keyspace::kItem)), sound);
}

TEST(Scrub, ComesBeforeEverySnapshotSoThatNoneSpreadsAWrongRow) {
  Scenario s({.partitions = 1, .log_retention_bytes = 1 << 10});
  s.Do(Put(s.key, 1));
  for (int i = 0; i < 100; ++i) s.Do(Put({s.key.table, s.key.partition, 1}, i));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  const Rows sound = RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kItem));
  Corrupt(s.Replica(0));
  s.AddNode();
  s.Wait(3s);
  s.Do(Decommissioning(s.Replica(2).address()));
  s.Wait(20s);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kItem)), sound);
}

TEST(Scrub, ALaggingReplicaIsNotGivenRowsThatAreInDispute) {
  Scenario s({.partitions = 1, .log_retention_bytes = 1 << 10});
  s.Do(Put(s.key, 1));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  const auto first_row = [](NodeHost& node) {
    return *RowsIn(node.disk(), store::Whole(store::Keyspace::kItem)).begin();
  };
  const auto sound = first_row(s.Replica(2));
  s.Replica(2).Kill();
  for (int i = 0; i < 100; ++i) s.Do(Put({s.key.table, s.key.partition, 1}, i));
  Corrupt(s.Replica(0));
  s.Replica(2).Start();
  s.Wait(10s);
  EXPECT_EQ(first_row(s.Replica(2)), sound);
  EXPECT_GT(s.Metric("roundel_scrub_mismatches_total"), 0);

  // The operator's way to take a side.
  s.Replica(0).Kill();
  s.Do(Put({s.key.table, s.key.partition, 1}, 0));
  s.Heal();
  s.Wait(5s);
  EXPECT_THAT(Dissenters(s), testing::SizeIs(1));
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(first_row(s.Replica(0)), sound);
}

TEST(Scrub, RunsByItselfAmongWrites) {
  Scenario s({.partitions = 1, .scrub_every_seconds = 2});
  s.Do(Put({s.key.table, s.key.partition, -1}, 1));
  const auto write_for = [&](Duration duration) {
    for (const Instant end = s.world().now() + duration; s.world().now() < end; s.Wait(10ms))
      s.Increment();
  };
  write_for(5s);
  EXPECT_EQ(s.Metric("roundel_scrub_mismatches_total"), 0);
  Corrupt(s.Replica(1));
  write_for(5s);
  EXPECT_EQ(s.Metric("roundel_scrub_mismatches_total"), 1);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(Scrub, RebuildsNothingWithoutAMajority) {
  Scenario s;
  s.Do(Put(s.key, 1));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  Corrupt(s.Replica(1), 1);
  Corrupt(s.Replica(2), 2);
  EXPECT_THAT(Dissenters(s), testing::SizeIs(3));
  s.Wait(3s);
  EXPECT_EQ(s.catalog().FindGroup(s.partition())->epoch(), 1);
}

absl::StatusOr<cluster::Recovery> PlanWithout(Scenario& s, std::vector<std::string> lost) {
  return s.Await(cluster::PlanRecovery(s.loop(), s.proxy(), std::move(lost), s.loop().Now() + 60s));
}

absl::Status RecoverBy(Scenario& s, const cluster::Recovery& recovery) {
  return s.Await(cluster::Recover(s.loop(), s.proxy(), recovery, s.loop().Now() + 60s));
}

TEST(Recovery, GoesOnFromOneSurvivorAndKeepsTheOthersOut) {
  Scenario s({.partitions = 3});
  s.Do(Put(s.key, 1));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  s.nodes()[2].Kill();
  EXPECT_THAT(PlanWithout(s, {"node2"}).status().ToString(),
              testing::HasSubstr("no majority is lost"));
  s.Do(Put(s.key, 2));
  s.nodes()[0].Kill();
  s.nodes()[1].Kill();
  s.nodes()[2].Start();
  s.Wait(3s);
  EXPECT_THAT(PlanWithout(s, {"node0"}).status().ToString(),
              testing::HasSubstr("node1 does not answer"));
  EXPECT_THAT(PlanWithout(s, {"node0", "node1", "node2"}).status().ToString(),
              testing::HasSubstr("node2 is not the address of a member that is down"));

  const absl::StatusOr<cluster::Recovery> recovery = PlanWithout(s, {"node0", "node1"});
  ASSERT_EQ(recovery.status(), absl::OkStatus());
  EXPECT_EQ(recovery->losses.size(), 3);
  EXPECT_TRUE(recovery->catalog_lost);
  ASSERT_EQ(RecoverBy(s, *recovery), absl::OkStatus());
  s.nodes()[2].CutPower();
  s.nodes()[2].Start();
  s.Wait(10s);
  EXPECT_EQ(s.Read(), 1);
  s.Do(Create("later"));

  const Rows kept = s.RowsOf(s.nodes()[0], s.partition());
  s.nodes()[0].Start();
  s.Wait(10s);
  EXPECT_THAT(s.nodes()[0].refusal().ToString(), testing::HasSubstr("given up"));
  EXPECT_EQ(s.RowsOf(s.nodes()[0], s.partition()), kept);
  s.nodes()[0].Kill();

  s.AddNode();
  s.AddNode();
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  s.nodes()[2].Kill();
  EXPECT_EQ(s.Increment(), 2);
}

TEST(Recovery, LeavesAlonePartitionsWithAMajorityAndNamesThoseWithNoReplica) {
  Scenario s({.nodes = 6, .partitions = 8});
  for (int i = 0; i < 40; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  std::vector<std::string> lost;
  for (NodeHost* node : s.ReplicasOf(kFirstPartition)) {
    lost.push_back(node->address());
    node->Kill();
  }
  const absl::StatusOr<cluster::Recovery> recovery = PlanWithout(s, lost);
  ASSERT_EQ(recovery.status(), absl::OkStatus());
  EXPECT_LT(recovery->losses.size(), 8);
  std::set<uint64_t> emptied;
  for (const auto& [partition, survivor] : recovery->losses) {
    if (survivor.empty()) emptied.insert(partition.value);
  }
  EXPECT_THAT(emptied, testing::Contains(kFirstPartition.value));
  ASSERT_EQ(RecoverBy(s, *recovery), absl::OkStatus());
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  for (int i = 0; i < 40; ++i) {
    const Key key{s.key.table, std::to_string(i)};
    const bool gone = emptied.contains(s.layout().PartitionOf(key.token()).id());
    EXPECT_EQ(ValueOf(s.Do(Get(key)).item), gone ? Value() : i);
  }
}

}  // namespace
}  // namespace roundel::sim
