// A provisioned table under more load than it has capacity for, in simulated time.
#include <prometheus/registry.h>

#include "node/capacity/meter.h"
#include "tests/sim/load.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

constexpr int kRate = 1000;
constexpr double kTolerance = 0.05 * kRate;

void ExpectRateHeld(SteadyLoad::Kind kind, int keys, int per_second) {
  Scenario s({.partitions = 6, .burst_seconds = 1});
  s.Do(CreateProvisioned("metered", kRate));
  SteadyLoad load(s, "metered", kind, keys, per_second);
  EXPECT_GT(load.Measure(2s), 1.3 * kRate) << "with the reserve";
  EXPECT_NEAR(load.Measure(2s), kRate, kTolerance);
  const Key hot{"metered", "0"};
  s.LeaderOf(keys == 1 ? PartitionId{s.layout().PartitionOf(hot.token()).id()}
                       : cluster::kCatalogGroup)
      .Kill();
  EXPECT_NEAR(load.Measure(4s), kRate, kTolerance) << "through the failover";
  EXPECT_NEAR(load.Measure(1s), kRate, kTolerance) << "after it";
}

TEST(Capacity, HoldsWritesOfUniformKeys) { ExpectRateHeld(SteadyLoad::Kind::kPut, 100, 2 * kRate); }
TEST(Capacity, HoldsWritesOfAHotKey) { ExpectRateHeld(SteadyLoad::Kind::kPut, 1, 2 * kRate); }

TEST(Capacity, HoldsStrongReads) {
  for (const int keys : {1, 100}) ExpectRateHeld(SteadyLoad::Kind::kStrongGet, keys, 2 * kRate);
}

TEST(Capacity, HoldsEventualReadsAtHalfThePrice) {
  for (const int keys : {1, 100}) ExpectRateHeld(SteadyLoad::Kind::kEventualGet, keys, 4 * kRate);
}

TEST(Capacity, ARestartDoesNotRefillTheReserve) {
  Scenario s({.burst_seconds = 20});
  s.Do(CreateProvisioned("metered", 50));
  SteadyLoad load(s, "metered", SteadyLoad::Kind::kStrongGet, 100, 500);
  EXPECT_NEAR(load.Measure(5s) * 5, (20 + 5) * 50, 50);
  for (NodeHost& node : s.nodes()) node.CutPower();
  for (RouterHost& router : s.routers()) router.Kill();
  s.Heal();
  EXPECT_NEAR(load.Measure(10s), 50, 10);
}

TEST(Capacity, WhatIsSpentWhileAReportIsUnderWayStaysSpent) {
  Scenario s({.burst_seconds = 20});
  s.Do(CreateProvisioned("metered", 1));
  s.Wait(3s);
  const wire::Table& table = s.catalog().FindTable("metered")->entry;
  prometheus::Registry registry;
  const Instant now;
  capacity::Meter meter(registry, "node", now);
  wire::Grants all_full;
  all_full.set_term(1);
  meter.Settle(s.catalog(), {}, now, all_full, now);

  const wire::UsageReport idle = meter.Report(now);
  ASSERT_FALSE(meter.Admit(s.catalog(), table, capacity::kWrite, {}, now));
  wire::Charge charge;
  charge.set_units(30);
  meter.Record(table, capacity::kWrite, charge, {}, now);
  meter.Settle(s.catalog(), idle, now, all_full, now);
  EXPECT_TRUE(meter.Admit(s.catalog(), table, capacity::kWrite, {}, now));
}

// The partitions serve on while reports are lost, or while the catalog has no leader.
TEST(Capacity, AnOutageLongerThanTheBurstLeavesNeitherDebtNorGift) {
  for (const bool leaderless : {false, true}) {
    for (const int offered : {100, 400}) {
      SCOPED_TRACE(fmt::format("leaderless: {}, offered: {}", leaderless, offered));
      Scenario s({.burst_seconds = 3});
      s.Do(CreateProvisioned("metered", 200));
      SteadyLoad load(s, "metered", SteadyLoad::Kind::kEventualGet, 100, 2 * offered);
      s.Wait(5s);
      s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
        EraseIf(*frame.mutable_requests(), std::mem_fn(&wire::Request::has_node_report));
        EraseIf(*frame.mutable_raft(), [&](const wire::RaftMessage& message) {
          return leaderless && message.partition() == cluster::kCatalogGroup.value;
        });
      });
      s.Wait(15s);
      s.RemoveTap();
      // A report may be two seconds on its way, and the refill of that time is not made up for.
      EXPECT_NEAR(load.Measure(8s) * 8, std::min(offered, 200) * 8, offered > 200 ? 2 * 200 : 40);
    }
  }
}

}  // namespace
}  // namespace roundel::sim
