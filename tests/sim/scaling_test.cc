// Provisioned rates that follow demand, in simulated time.
#include "tests/sim/load.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

// With no reserve to speak of, a step is throttled at once.
const Shape kNoBursts{.partitions = 2, .burst_seconds = 1};

v1::UpdateAutoScalingRequest AutoScale(v1::CapacityKind kind, uint64_t least, uint64_t most,
                                       double percent = 70, const std::string& index = "") {
  v1::UpdateAutoScalingRequest request;
  request.set_table_name("scaled");
  v1::ScalingChange& change = *request.add_changes();
  change.set_index_name(index);
  change.set_kind(kind);
  change.set_min_units(least);
  change.set_max_units(most);
  change.mutable_policy()->set_name("policy");
  change.mutable_policy()->set_target_percent(percent);
  return request;
}

const wire::Table& ScaledTable(Scenario& s) { return s.catalog().FindTable("scaled")->entry; }
double ScaledReads(Scenario& s) {
  return static_cast<double>(ScaledTable(s).throughput().read_units());
}
double ScaledWrites(Scenario& s) {
  return static_cast<double>(ScaledTable(s).throughput().write_units());
}

// Runs for two minutes and a half, and gives the seconds after which nothing was throttled.
int SecondsOfThrottling(SteadyLoad& load) {
  int last = 0;
  for (int second = 1; second <= 150; ++second) {
    load.Measure(1s);
    if (load.throttled() > 0) last = second;
  }
  return last;
}

TEST(Scaling, FollowsATenfoldStepUpAndDown) {
  Scenario s(kNoBursts);
  s.Do(CreateProvisioned("scaled", 30));
  s.Do(AutoScale(v1::CAPACITY_KIND_WRITE, 5, 10'000));
  SteadyLoad load(s, "scaled", SteadyLoad::Kind::kPut, 100, 4);
  load.set_padding(4500);  // Five units.
  EXPECT_NEAR(load.Measure(30s), 20, 1);
  EXPECT_EQ(ScaledWrites(s), 30);

  load.set_rate(40);
  EXPECT_THAT(SecondsOfThrottling(load), testing::AllOf(testing::Gt(0), testing::Le(25)));
  EXPECT_THAT(ScaledWrites(s), testing::AllOf(testing::Ge(270), testing::Le(330)))
      << "200 is 70% of 286";
  EXPECT_EQ(ScaledReads(s), 30);

  load.set_rate(4);
  s.Wait(280s);
  EXPECT_GT(ScaledWrites(s), 200) << "a lull is no reason to come down";
  load.Measure(50s);
  EXPECT_EQ(load.throttled(), 0);
  EXPECT_NEAR(ScaledWrites(s), 20 / 0.7, 4);
}

TEST(Scaling, ClimbsForAClientThatBacksOffThoughTheLeaderDies) {
  Scenario s(kNoBursts);
  s.Do(CreateProvisioned("scaled", 6));
  s.Do(AutoScale(v1::CAPACITY_KIND_READ, 5, 10'000, 90));
  SteadyLoad load(s, "scaled", SteadyLoad::Kind::kStrongGet, 100, 50);
  load.set_backoff(1s);
  s.Wait(15s);
  s.LeaderOf(cluster::kCatalogGroup).Kill();
  EXPECT_LE(15 + SecondsOfThrottling(load), 120);
  EXPECT_NEAR(load.Measure(5s), 50, 1);
}

TEST(Scaling, RaisesAnIndexThatHoldsItsTableBackAndForgetsItOnceItIsGone) {
  Scenario s(kNoBursts);
  router::CreateTableRequest create = CreateProvisioned("scaled", 1000);
  wire::Index& index = *create.table.add_indexes() = GlobalIndex("by_p", StringKey("p"));
  *index.mutable_throughput() = create.table.throughput();
  index.mutable_throughput()->set_write_units(2);
  s.Do(create);
  s.Do(AutoScale(v1::CAPACITY_KIND_WRITE, 1, 1000, 50, "by_p"));
  // Nearly every key is new, so nearly every put writes to the index.
  SteadyLoad load(s, "scaled", SteadyLoad::Kind::kPut, 1'000'000, 20);
  s.Wait(45s);
  EXPECT_NEAR(load.Measure(5s), 2 * 20, 1);
  EXPECT_NEAR(static_cast<double>(ScaledTable(s).indexes(0).throughput().write_units()), 40, 8);
  EXPECT_EQ(ScaledWrites(s), 1000);

  s.Do(RemoveIndex("scaled", "by_p"));
  s.Wait(15s);
  EXPECT_THAT(ScaledTable(s).scaling_targets(), testing::IsEmpty());
}

TEST(Scaling, KeepsToItsBoundsAndRestsWhileItIsSuspendedOrOnDemand) {
  Scenario s(kNoBursts);
  s.Do(CreateProvisioned("scaled", 1));
  v1::UpdateAutoScalingRequest request = AutoScale(v1::CAPACITY_KIND_READ, 4, 12);
  request.mutable_changes(0)->set_scale_out_suspended(true);
  s.Do(request);
  SteadyLoad load(s, "scaled", SteadyLoad::Kind::kStrongGet, 100, 20);
  s.Wait(25s);
  EXPECT_EQ(ScaledReads(s), 4);

  request.mutable_changes(0)->set_scale_out_suspended(false);
  s.Do(request);
  s.Wait(25s);
  EXPECT_EQ(ScaledReads(s), 12);

  router::UpdateTableRequest on_demand;
  on_demand.change.set_table("scaled");
  on_demand.change.set_provisioned(false);
  s.Do(on_demand);
  s.Wait(25s);
  EXPECT_EQ(ScaledReads(s), 0);
  EXPECT_EQ(ScaledTable(s).scaling_targets_size(), 1);
}

TEST(Scaling, LowersAnIdleRateUnlessItsPolicyOrItsCooldownForbids) {
  Scenario s(kNoBursts);
  s.Do(CreateProvisioned("scaled", 100));
  v1::UpdateAutoScalingRequest reads = AutoScale(v1::CAPACITY_KIND_READ, 50, 100);
  reads.mutable_changes(0)->mutable_policy()->set_scale_in_cooldown_seconds(400);
  s.Do(reads);
  v1::UpdateAutoScalingRequest writes = AutoScale(v1::CAPACITY_KIND_WRITE, 1, 100);
  writes.mutable_changes(0)->mutable_policy()->set_disable_scale_in(true);
  s.Do(writes);
  s.Wait(325s);
  EXPECT_EQ(ScaledReads(s), 50);

  reads.mutable_changes(0)->set_min_units(1);
  s.Do(reads);
  s.Wait(350s);
  EXPECT_EQ(ScaledReads(s), 50);
  s.Wait(60s);
  EXPECT_EQ(ScaledReads(s), 1);
  EXPECT_EQ(ScaledWrites(s), 100);
}

TEST(Scaling, NeedsTheUpgradeToBeFinished) {
  Scenario s({.partitions = 1, .level = 1});
  s.Do(CreateProvisioned("scaled", 5));
  v1::UpdateContributorInsightsRequest insights;
  insights.set_table_name("scaled");
  insights.set_mode(v1::INSIGHTS_MODE_THROTTLED_KEYS);
  for (const absl::Status& refusal : {s.Execute(AutoScale(v1::CAPACITY_KIND_READ, 1, 9)).status(),
                                      s.Execute(insights).status()}) {
    EXPECT_THAT(refusal.ToString(), testing::HasSubstr("roundel upgrade finish"));
  }
}

}  // namespace
}  // namespace roundel::sim
