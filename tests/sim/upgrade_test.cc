// Scenarios of a cluster that goes from one level to the next.
#include <google/protobuf/unknown_field_set.h>

#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

using ::testing::HasSubstr;

const Shape kLevelOne{.partitions = 1, .level = 1};

// Until the next tap, the host says no more of itself than release 0.1.0 does.
void PassForOld(Scenario& s, std::string host) {
  s.network().set_tap([host = std::move(host)](const Network::Hop& hop, wire::Frame& frame) {
    if (hop.from != host) return;
    frame.clear_sender();
    for (wire::Reply& reply : *frame.mutable_replies()) {
      if (reply.has_node()) reply.mutable_node()->mutable_member()->clear_level();
    }
  });
  for (int i = 0; i < 20; ++i) s.network().BreakLinks(s.routers()[1].address());
  s.Wait(3s);
}

std::string Finish(Scenario& s) {
  return s.Execute(v1::FinishUpgradeRequest()).status().ToString();
}

TEST(Upgrade, IsRefusedUntilEveryNodeAndRouterIsReady) {
  Scenario s(kLevelOne);
  s.nodes()[2].Kill();
  EXPECT_THAT(Finish(s), HasSubstr("node2 does not answer"));
  s.nodes()[2].Start();
  PassForOld(s, "node2");
  EXPECT_THAT(Finish(s), HasSubstr("The node node2 runs release"));
  PassForOld(s, "router1");
  EXPECT_THAT(Finish(s), HasSubstr("A router at router1 runs release 0.1.0"));
  for (NodeHost& node : s.nodes()) EXPECT_EQ(node.disk().format(), 1);

  s.RemoveTap();
  s.Wait(1s);
  EXPECT_EQ(Finish(s), "OK");
  EXPECT_EQ(Finish(s), "OK");
  for (NodeHost& node : s.nodes()) EXPECT_EQ(node.disk().format(), 2);
}

TEST(Upgrade, WaitsForTheLastFolderAndThenEndsByItself) {
  Scenario s(kLevelOne);
  NodeHost& last = *s.ReplicasOf(cluster::kCatalogGroup).back();
  last.Kill();
  wire::Request raise;
  raise.mutable_catalog_change()->set_raise_level(2);
  EXPECT_EQ(s.Await(s.proxy().CallCatalog(raise, s.loop().Now() + 5s)).value().outcome(), wire::OK);
  s.Wait(10s);
  EXPECT_EQ(s.catalog().level(), 1);
  last.Start();
  s.Wait(3s);
  EXPECT_EQ(s.catalog().level(), 2);
  EXPECT_EQ(last.disk().format(), 2);
  const auto fence = s.Leader().disk().Get(store::FenceKey(s.partition()));
  EXPECT_EQ(ByteReader(fence.value()).Fixed64(), s.catalog().fence());
}

TEST(Upgrade, AnOldRouterIsThenTurnedAwayAlsoOnAnOpenLink) {
  Scenario s;
  s.network().set_tap([](const Network::Hop& hop, wire::Frame& frame) {
    if (hop.from == "router1") frame.clear_sender();
  });
  EXPECT_THAT(s.Execute(Put(s.key, 1), 1).status().ToString(), HasSubstr("run a newer Roundel"));
  EXPECT_EQ(s.Read(), Value());
}

TEST(Upgrade, ANewNodeRaisesItsFolderWhenItJoins) {
  Scenario s(kLevelOne);
  EXPECT_EQ(Finish(s), "OK");
  NodeHost& node = s.AddNode();
  EXPECT_EQ(s.Balance(), absl::OkStatus());
  EXPECT_EQ(node.disk().format(), 2);
}

void ExpectHaltAt(const std::function<void(wire::Entry&)>& make_unknown) {
  Scenario s;
  NodeHost& follower = s.Replica(2);
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    for (wire::RaftMessage& message : *frame.mutable_raft()) {
      if (hop.to != follower.address() || message.partition() != s.partition().value) continue;
      for (wire::Entry& entry : *message.mutable_entries()) make_unknown(entry);
    }
  });
  s.Do(Put(s.key, 1));
  s.RemoveTap();
  s.Wait(2s);
  const auto health = s.Do(v1::DescribeClusterRequest());
  ASSERT_THAT(health.halted(), testing::SizeIs(1));
  EXPECT_THAT(health.halted(0).reason(), HasSubstr("does not know"));
  EXPECT_EQ(health.under_replicated(), 1);

  follower.Kill();
  follower.Start();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(UnknownEntry, APayloadHaltsTheReplica) {
  ExpectHaltAt([](wire::Entry& entry) {
    entry.clear_payload();
    wire::Entry::GetReflection()->MutableUnknownFields(&entry)->AddVarint(99, 1);
  });
}

TEST(UnknownEntry, AKeyspaceHaltsTheReplica) {
  ExpectHaltAt([](wire::Entry& entry) {
    store::Batch batch;
    batch.Put("z", "");
    *entry.mutable_changes() += batch.bytes();
  });
}

}  // namespace
}  // namespace roundel::sim
