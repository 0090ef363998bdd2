// Scenarios of triggers' leases and checkpoints. The test plays the part of the copies.
#include "cluster/recover.h"
#include "node/catalog/trigger_keeper.h"
#include "tests/sim/streamed.h"
#include "tests/sim/triggered.h"

namespace roundel::sim {
namespace {

v1::CreateTriggerRequest Triggering(const std::string& name, bool from_oldest = true) {
  v1::CreateTriggerRequest request;
  request.set_table_name("items");
  request.set_name(name);
  request.set_from_oldest(from_oldest);
  return request;
}

class WithTrigger : public Streamed {
 public:
  explicit WithTrigger(int partitions = 1)
      : Streamed(partitions), id(Do(Triggering("trigger")).trigger().id()) {}

  v1::LeaseShardsRequest Leasing(uint64_t copy) const {
    v1::LeaseShardsRequest request;
    request.set_table_name(key.table);
    request.set_trigger_id(id);
    request.set_copy_id(copy);
    return request;
  }
  std::vector<v1::ShardLease> Leases(uint64_t copy, const std::vector<uint64_t>& release = {}) {
    v1::LeaseShardsRequest request = Leasing(copy);
    request.mutable_release()->Add(release.begin(), release.end());
    const v1::LeaseShardsResponse response = Do(request);
    return {response.leases().begin(), response.leases().end()};
  }
  absl::Status Save(const v1::ShardLease& lease, uint64_t position, bool finished = false) {
    v1::SaveCheckpointRequest request;
    request.set_table_name(key.table);
    request.set_trigger_id(id);
    request.set_lease_id(lease.id());
    request.mutable_checkpoint()->set_shard_id(lease.checkpoint().shard_id());
    request.mutable_checkpoint()->set_position(position);
    request.mutable_checkpoint()->set_finished(finished);
    return Execute(request).status();
  }
  v1::TriggerDescription Listed() { return Do(v1::ListTriggersRequest()).triggers().at(0); }
  void Split() {
    v1::SplitPartitionRequest request;
    request.set_partition(kFirstPartition.value);
    EXPECT_TRUE(Do(request).finished());
    Wait(100ms);
  }
  // Just after the records so far.
  uint64_t End() {
    EXPECT_EQ(consumer.CatchUp(), absl::OkStatus());
    return consumer.records().back().sequence_number + 1;
  }
  size_t CountLeaseRows() {
    const store::Range rows = store::Prefixed(store::CatalogTriggerPrefix(id));
    return RowsIn(LeaderOf(cluster::kCatalogGroup).disk(), rows).size();
  }

  uint64_t id;
};

TEST(Trigger, LeasesAndCheckpointsAreNoNewsForWatchers) {
  WithTrigger s;
  s.Wait(3s);
  const uint64_t version = s.Catalog()->version();
  for (uint64_t position = 1; position < 20; ++position) {
    EXPECT_EQ(s.Save(s.Leases(1).at(0), position), absl::OkStatus());
  }
  EXPECT_EQ(s.Catalog()->version(), version);
}

TEST(Trigger, ACopyThatLostItsLeaseMovesNoCheckpoint) {
  WithTrigger s;
  const v1::ShardLease first = s.Leases(1).at(0);
  EXPECT_EQ(s.Save(first, 5), absl::OkStatus());
  EXPECT_EQ(s.Save(first, 4), absl::OkStatus()) << "it is late";
  s.Wait(5s);
  EXPECT_THAT(s.Leases(2), testing::IsEmpty());
  s.Wait(3s);
  EXPECT_EQ(s.Leases(2).at(0).checkpoint().position(), 5);
  EXPECT_TRUE(absl::IsFailedPrecondition(s.Save(first, 9)));
  EXPECT_THAT(s.Leases(1), testing::IsEmpty());
  EXPECT_EQ(s.Leases(2).at(0).checkpoint().position(), 5);
}

TEST(Trigger, ANewLeaderHonoursTheLeasesOfTheOld) {
  WithTrigger s;
  s.Wait(10s);
  const v1::ShardLease lease = s.Leases(2).at(0);
  s.LeaderOf(cluster::kCatalogGroup).Kill();
  EXPECT_THAT(s.Leases(1), testing::IsEmpty());
  EXPECT_EQ(s.Leases(2).at(0).id(), lease.id());
}

TEST(Trigger, ALeaderThatIsCutOffRenewsNoLease) {
  WithTrigger s;
  ASSERT_THAT(s.Leases(1), testing::SizeIs(1));
  s.Isolate({s.LeaderOf(cluster::kCatalogGroup).address(), s.routers()[0].address()});
  EXPECT_FALSE(s.Execute(s.Leasing(1), 0, 3s).ok());
}

TEST(Trigger, CopiesShareTheShardsEvenlyAndOneThatLeavesHandsItsOver) {
  WithTrigger s(4);
  std::map<uint64_t, std::vector<uint64_t>> kept;
  for (int round = 0; round < 3; ++round) {
    for (const uint64_t copy : {7, 8, 9}) {
      std::vector<uint64_t> surplus;
      kept[copy].clear();
      for (const v1::ShardLease& lease : s.Leases(copy)) {
        (lease.surplus() ? surplus : kept[copy]).push_back(lease.id());
      }
      s.Leases(copy, surplus);
    }
  }
  EXPECT_THAT((std::vector{kept[7].size(), kept[8].size(), kept[9].size()}),
              testing::ElementsAre(2, 1, 1));
  v1::LeaseShardsRequest leave = s.Leasing(7);
  leave.set_leaving(true);
  leave.mutable_release()->Add(kept[7].begin(), kept[7].end());
  EXPECT_THAT(s.Do(leave).leases(), testing::IsEmpty());
  EXPECT_THAT(s.Leases(8), testing::SizeIs(2));
  EXPECT_THAT(s.Leases(9), testing::SizeIs(2));
  EXPECT_EQ(s.Listed().copies_size(), 2);
}

TEST(Trigger, NoChildIsLeasedBeforeItsParentIsFinishedButItsRecordsCountAsLag) {
  WithTrigger s;
  s.Increment();
  const uint64_t end = s.End();
  const v1::ShardLease parent = s.Leases(1).at(0);
  EXPECT_TRUE(absl::IsInvalidArgument(s.Save(parent, end, /*finished=*/true)));
  EXPECT_EQ(s.Save(parent, end), absl::OkStatus());
  EXPECT_EQ(s.Listed().lag_millis(), 0);

  s.Split();
  s.Increment();
  s.Wait(3s);
  EXPECT_NEAR(s.Listed().lag_millis(), 3000, 1100);
  EXPECT_THAT(s.Leases(1), testing::SizeIs(1));
  EXPECT_THAT(s.Leases(2), testing::IsEmpty());
  EXPECT_EQ(s.Save(parent, end, /*finished=*/true), absl::OkStatus());
  const std::string child = s.Leases(1).at(0).checkpoint().shard_id();
  EXPECT_NE(child, parent.checkpoint().shard_id());
  EXPECT_NE(s.Leases(2).at(0).checkpoint().shard_id(), child);
}

TEST(Trigger, ANewOneStartsAfterTheWritesSoFarInTheOpenShards) {
  WithTrigger s;
  s.Increment();
  s.Split();
  s.Increment();
  s.id = s.Do(Triggering("latest", /*from_oldest=*/false)).trigger().id();
  EXPECT_EQ(s.Do(Triggering("latest")).trigger().id(), s.id);
  EXPECT_THAT(s.Leases(1), testing::SizeIs(2));
  const v1::ListTriggersResponse listed = s.Do(v1::ListTriggersRequest());
  EXPECT_GT(listed.triggers().at(0).lag_millis(), 0);
  EXPECT_EQ(listed.triggers().at(1).lag_millis(), 0);
}

TEST(Trigger, AfterTheLossOfAMajorityItStartsAgainFromTheOldestRecord) {
  WithTrigger s;
  const v1::ShardLease old = s.Leases(1).at(0);
  EXPECT_EQ(s.Save(old, 5), absl::OkStatus());
  s.Wait(2s);
  s.nodes()[0].Kill();
  s.nodes()[1].Kill();
  const std::vector<std::string> lost = {"node0", "node1"};
  const auto plan = s.Await(cluster::PlanRecovery(s.loop(), s.proxy(), lost, s.loop().Now() + 60s));
  ASSERT_EQ(plan.status(), absl::OkStatus());
  ASSERT_EQ(s.Await(cluster::Recover(s.loop(), s.proxy(), *plan, s.loop().Now() + 60s)),
            absl::OkStatus());
  const v1::ShardLease lease = s.Leases(2).at(0);
  EXPECT_EQ(lease.checkpoint().position(), 0);
  EXPECT_GT(lease.id(), old.id());
  EXPECT_TRUE(absl::IsFailedPrecondition(s.Save(old, 9)));
}

TEST(Trigger, OutlivesItsTableAndGoesWithItsStream) {
  WithTrigger s;
  s.SetRetention(10s);
  s.Do(DeleteTable(s.key.table));
  s.Wait(2s);
  EXPECT_EQ(s.Do(Triggering("trigger")).trigger().id(), s.id);
  EXPECT_EQ(s.Save(s.Leases(1).at(0), 5, /*finished=*/true), absl::OkStatus());
  EXPECT_TRUE(s.Do(s.Leasing(1)).ended());
  EXPECT_EQ(s.CountLeaseRows(), 1);
  s.Wait(20s);
  EXPECT_TRUE(absl::IsNotFound(s.Execute(s.Leasing(1)).status()));
  EXPECT_THAT(s.Catalog()->cluster().triggers(), testing::IsEmpty());
  EXPECT_EQ(s.CountLeaseRows(), 0);
}

TEST(Trigger, IsOutOfReachUnderAnotherTablesName) {
  WithTrigger s;
  v1::LeaseShardsRequest request = s.Leasing(1);
  request.set_table_name("other");
  EXPECT_TRUE(absl::IsNotFound(s.Execute(request).status()));
}

TEST(Trigger, ATableHasALimitAndAListHasPages) {
  WithTrigger s;
  for (int i = 1; i < node::kMaxTriggersOfTable; ++i) s.Do(Triggering(fmt::format("more{}", i)));
  EXPECT_EQ(router::DescribeError(s.Execute(Triggering("extra")).status()).name,
            "LimitExceededException");
  s.Do(Create("other"));
  s.Do(sim::EnableStream("other"));
  v1::CreateTriggerRequest other = Triggering("extra");
  other.set_table_name("other");
  s.Do(other);
  v1::ListTriggersRequest list;
  list.set_exclusive_start_trigger_id(s.Do(list).last_evaluated_trigger_id());
  const v1::ListTriggersResponse last = s.Do(list);
  EXPECT_EQ(last.triggers().at(0).trigger().name(), "extra");
  EXPECT_EQ(last.last_evaluated_trigger_id(), 0);
}

TEST(Trigger, IsRefusedAtLevelOne) {
  Scenario s({.partitions = 1, .level = 1});
  s.Do(EnableStream(s.key.table));
  EXPECT_THAT(s.Execute(Triggering("trigger")).status().ToString(),
              testing::HasSubstr("upgrade finish"));
}

// The first failure among some seeds, since a copy loses its lease only now and then.
std::string VerdictOnTriggerWith(const RequestEdit& edit) {
  absl::Status verdict;
  for (uint64_t seed = 1; seed <= 20 && verdict.ok(); ++seed) {
    Cluster cluster(seed, {.clocks_agree = true});
    Triggered workload(cluster);
    EditRequests(cluster, edit);
    workload.Start(4);
    cluster.world().RunFor(20s);
    verdict = workload.Finish();
  }
  return verdict.ToString();
}

TEST(Trigger, TheSimulationCatchesACheckpointThatRunsAheadAndOneFromAnOldLease) {
  EXPECT_THAT(VerdictOnTriggerWith([](const Network::Hop&, wire::Request& request) {
                if (!request.has_save_checkpoint()) return;
                wire::Checkpoint& checkpoint =
                    *request.mutable_save_checkpoint()->mutable_checkpoint();
                checkpoint.set_position(checkpoint.position() + cluster::kRecordsPerEntry);
              }),
              testing::ContainsRegex("handled before|never handled|Invalid SequenceNumber"));
  using Leases = std::map<uint64_t, uint64_t>;
  EXPECT_THAT(VerdictOnTriggerWith(
                  [latest = Leases()](const Network::Hop&, wire::Request& request) mutable {
                    if (!request.has_save_checkpoint()) return;
                    wire::SaveCheckpoint& save = *request.mutable_save_checkpoint();
                    uint64_t& lease = latest[save.checkpoint().shard()];
                    lease = std::max(lease, save.lease());
                    save.set_lease(lease);
                  }),
              testing::HasSubstr("lost its lease"));
}

}  // namespace
}  // namespace roundel::sim
