// Scenarios in which groups are idle, and have stopped their heartbeats.
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

// Counts Raft's messages for the ring's partitions.
int MessagesWithin(Scenario& s, Duration duration) {
  int messages = 0;
  s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    for (const wire::RaftMessage& message : frame.raft())
      messages += message.partition() != 0 ? 1 : 0;
  });
  s.Wait(duration);
  s.RemoveTap();
  return messages;
}

TEST(Quiet, IdleGroupsExchangeNothing) {
  Scenario s({.partitions = 16, .loops = 2});
  s.Wait(10s);
  EXPECT_EQ(MessagesWithin(s, 30s), 0);
  EXPECT_EQ(s.Increment(), 1);
  s.Wait(2s);
  EXPECT_EQ(MessagesWithin(s, 30s), 0);

  // While a node is down, each leader asks after it once a second.
  s.Replica(0).Kill();
  s.Wait(10s);
  EXPECT_LE(MessagesWithin(s, 10s), 16 * 10 * 2);

  Scenario old({.partitions = 1, .level = 1});
  old.Wait(10s);
  EXPECT_GT(MessagesWithin(old, 1s), 0);
}

TEST(Quiet, TheLagOfAFollowerThatIsDownStillShows) {
  Scenario s;
  s.Replica(2).Kill();
  for (int i = 0; i < 100; ++i) s.Increment();
  s.Wait(10s);
  EXPECT_GE(s.Metric("roundel_replica_lag_entries"), 100);
}

TEST(Quiet, AGroupReplacesItsLeaderUnasked) {
  const std::vector<std::function<void(Scenario&, NodeHost&)>> deaths{
      [](Scenario& /*s*/, NodeHost& node) { node.Kill(); },
      [](Scenario& /*s*/, NodeHost& node) { node.process().Pause(1min); },
      [](Scenario& s, NodeHost& node) { s.Isolate({node.address()}); }};
  for (const auto& die : deaths) {
    Scenario s;
    s.Wait(10s);
    NodeHost& leader = s.Leader();
    const uint64_t elections = s.Metric("roundel_elections_total");
    const bool led_catalog = &s.LeaderOf(cluster::kCatalogGroup) == &leader;
    die(s, leader);
    s.Wait(2s);
    EXPECT_EQ(s.Metric("roundel_elections_total") - elections, led_catalog ? 2 : 1);
    EXPECT_EQ(s.Metric("roundel_failovers_total"), led_catalog ? 2 : 1);
  }
}

TEST(Quiet, ALeaderThatWasReplacedInItsSleepServesNoStrongRead) {
  Scenario s;
  s.Do(Put(s.key, 1), 1);
  s.Wait(10s);
  s.Isolate({s.Leader().address(), s.routers()[1].address()});
  s.Wait(2s);
  s.Do(Put(s.key, 2));
  EXPECT_FALSE(s.Execute(Get(s.key), 1, 1s).ok());
}

TEST(Quiet, ALeaderThatStepsDownUnheardWithdrawsItsVoucher) {
  Scenario s;
  s.Wait(10s);
  const std::string leader = s.Leader().address();
  const uint64_t elections = s.Metric("roundel_elections_total");
  // Only its beats get through.
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    EraseIf(*frame.mutable_raft(), [&](const wire::RaftMessage& message) {
      return hop.from == leader && message.partition() != 0;
    });
  });
  EXPECT_FALSE(s.Execute(Get(s.key), 0, 100ms).ok());
  s.Wait(4s);
  EXPECT_EQ(s.Metric("roundel_elections_total"), elections + 1);
}

}  // namespace
}  // namespace roundel::sim
