// Scenarios in which a node is not what it seems: an old copy, a twin, or one that was given up.
#include "cluster/recover.h"
#include "node/store/keys.h"
#include "node/store/record.h"
#include "roundel/wire/records.pb.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

void ReturnAs(NodeHost& node, std::unique_ptr<Disk> copy) {
  node.Kill();
  node.ReplaceDisk(std::move(copy));
  node.Start();
}

// What `roundel node` does about a folder that is an old copy.
void JoinAsNew(NodeHost& node) {
  node.Kill();
  node.EmptyDisk();
  node.Start();
}

// As the command does: with a client that knows nothing but the survivors' addresses.
absl::Status RecoverWithout(Scenario& s, std::vector<std::string> lost) {
  std::vector<std::string> seeds;
  for (const NodeHost& node : s.nodes()) {
    if (std::ranges::count(lost, node.address()) == 0) seeds.push_back(node.address());
  }
  Process& process = s.network().Launch("operator", 1);
  const net::Worker worker = s.network().WorkerOf(process, 0);
  cluster::Proxy proxy(worker, {.seeds = seeds});
  const Instant deadline = worker.loop.Now() + 60s;
  const auto recovery =
      s.Await(cluster::PlanRecovery(worker.loop, proxy, std::move(lost), deadline));
  absl::Status status = recovery.status();
  if (status.ok()) status = s.Await(cluster::Recover(worker.loop, proxy, *recovery, deadline));
  s.network().Kill(process);
  return status;
}

// The value 2 is on `knower` and `copied` alone, and `copy` is from before it.
class OldCopy : public testing::Test {
 protected:
  OldCopy() {
    s.Do(Put(s.key, 1));
    s.Wait(1s);
    copy = copied.CopyDisk();
    lagging.Kill();
    s.Do(Put(s.key, 2));
    s.Wait(1s);
  }

  Scenario s;
  NodeHost& knower = s.Replica(0);
  NodeHost& copied = s.Replica(1);
  NodeHost& lagging = s.Replica(2);
  std::unique_ptr<Disk> copy;
};

TEST_F(OldCopy, IsRefusedByARunningPeerBeforeItVotes) {
  ReturnAs(copied, std::move(copy));
  lagging.Start();
  s.Wait(100ms);
  EXPECT_TRUE(absl::IsDataLoss(copied.refusal()));
  EXPECT_EQ(s.Read(), 2);
  JoinAsNew(copied);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_THAT(s.Do(v1::DescribeClusterRequest()).halted(), IsEmpty());
}

TEST_F(OldCopy, IsRefusedByAPeerThatStartsAMomentLater) {
  knower.CutPower();
  ReturnAs(copied, std::move(copy));
  lagging.Start();
  s.Wait(700ms);
  knower.Start();
  EXPECT_EQ(s.Read(), 2);
  EXPECT_TRUE(absl::IsDataLoss(copied.refusal()));
}

TEST_F(OldCopy, StaysRefusedWhenThePeerIsDownUnlessTheOperatorInsists) {
  ReturnAs(copied, std::move(copy));
  s.Wait(1s);
  knower.Kill();
  copied.CutPower();
  copied.Start();
  lagging.Start();
  EXPECT_TRUE(absl::IsUnavailable(s.Execute(Get(s.key)).status()));
  EXPECT_TRUE(absl::IsDataLoss(copied.refusal()));

  copied.Kill();
  copied.options().accept_outdated = true;
  copied.Start();
  EXPECT_EQ(s.Read(), 1);
}

TEST_F(OldCopy, ThatHasServedMakesThePeerKeepItsWritesAndSaySo) {
  knower.Kill();
  ReturnAs(copied, std::move(copy));
  lagging.Start();
  // Nobody who runs can know. The others' log grows past the knower's, and is cut.
  for (int i = 0; i < 200; ++i) s.Do(Put({s.key.table, "later"}, i));
  const Rows kept = s.RowsOf(knower, s.partition());

  for (int start = 0; start < 2; ++start) {
    knower.Start();
    s.Wait(10s);
    EXPECT_TRUE(absl::IsDataLoss(copied.refusal()));
    const auto health = s.Do(v1::DescribeClusterRequest());
    ASSERT_THAT(health.halted(), Not(IsEmpty()));
    EXPECT_EQ(health.halted().rbegin()->partition(), s.partition().value);
    EXPECT_EQ(health.under_replicated(), 1);
    EXPECT_EQ(s.RowsOf(knower, s.partition()), kept);
    knower.CutPower();
  }

  knower.Start();
  copied.Kill();
  lagging.Kill();
  s.Wait(3s);
  ASSERT_EQ(RecoverWithout(s, {copied.address(), lagging.address()}), absl::OkStatus());
  EXPECT_EQ(s.Read(), 2);
}

TEST(Twin, IsRefusedAndTheOriginalGoesOn) {
  Scenario s;
  s.Do(Put(s.key, 1));
  s.Wait(2s);
  NodeHost& twin = s.AddNode();
  ReturnAs(twin, s.Replica(1).CopyDisk());
  s.Wait(5s);
  EXPECT_THAT(twin.refusal().ToString(), HasSubstr("copy of that of the node at"));
  twin.Kill();
  s.Replica(0).Kill();
  EXPECT_EQ(s.Increment(), 2);
  EXPECT_EQ(s.Replica(1).refusal(), absl::OkStatus());
}

TEST_F(OldCopy, ThatRanAloneHaltsNobody) {
  knower.Kill();
  ReturnAs(copied, std::move(copy));
  s.Wait(3s);
  knower.Start();
  s.Wait(1s);
  EXPECT_TRUE(absl::IsDataLoss(copied.refusal()));
  for (auto row =
           knower.disk().Scan(store::Prefixed(store::kPeerPrefix), store::Direction::kForward);
       row->valid(); row->Next()) {
    EXPECT_FALSE(store::Decode<wire::PeerRecord>(row->value()).old_copy_served());
  }
  lagging.Start();
  EXPECT_EQ(s.Read(), 2);
}

TEST(Twin, ThatIsRefusedAgainAndAgainStaysAnOldCopy) {
  Scenario s;
  NodeHost& original = s.Replica(1);
  NodeHost& twin = s.AddNode();
  ReturnAs(twin, original.CopyDisk());
  s.Do(Put(s.key, 1));
  for (int start = 0; start < 1100; ++start) {
    ASSERT_TRUE(s.world().RunUntil([&] { return !twin.refusal().ok(); }));
    twin.Kill();
    twin.Start();
  }
  twin.Kill();
  original.Kill();
  twin.Start();
  s.Wait(3s);
  EXPECT_TRUE(absl::IsDataLoss(twin.refusal()));
}

// As in a drill, in which copies of all the folders are tried out.
TEST(Folders, OneFromACopyOfTheWholeClusterStopsOnlyItself) {
  Scenario s;
  std::vector<std::unique_ptr<Disk>> others;
  const auto swap_all = [&] {
    for (NodeHost& node : s.nodes()) node.Kill();
    for (size_t i = 0; i < s.nodes().size(); ++i) {
      if (others.size() == i) others.push_back(s.nodes()[i].CopyDisk());
      std::unique_ptr<Disk> last = s.nodes()[i].CopyDisk();
      ReturnAs(s.nodes()[i], std::exchange(others[i], std::move(last)));
    }
    s.Wait(3s);
  };
  swap_all();
  swap_all();
  s.Do(Put(s.key, 1));
  for (NodeHost& node : s.nodes()) node.Kill();
  NodeHost& mistaken = s.nodes()[1];
  std::unique_ptr<Disk> right = mistaken.CopyDisk();
  ReturnAs(mistaken, std::move(others[1]));
  s.Wait(3s);
  s.Heal();
  s.Wait(3s);
  EXPECT_THAT(mistaken.refusal().ToString(), HasSubstr("other copies"));
  EXPECT_EQ(s.Increment(), 2);

  ReturnAs(mistaken, std::move(right));
  s.Wait(5s);
  for (int cut = 0; cut < 6; ++cut) {
    for (int i = 0; i < 5; ++i) s.Spawn(s.routers()[0].Send(Put({s.key.table, "other"}, i)));
    s.Wait(200us * cut);
    for (NodeHost& node : s.nodes()) node.CutPower(cut % 3);
    s.Heal();
    s.Wait(5s);
  }
  EXPECT_THAT(s.Do(v1::DescribeClusterRequest()).halted(), IsEmpty());
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(Folders, ThatAreSwappedCarryTheirIdentities) {
  Scenario s;
  s.Do(Put(s.key, 1));
  NodeHost& first = s.nodes()[0];
  NodeHost& second = s.nodes()[1];
  first.Kill();
  second.Kill();
  std::unique_ptr<Disk> of_first = first.CopyDisk();
  ReturnAs(first, second.CopyDisk());
  ReturnAs(second, std::move(of_first));
  s.Wait(5s);
  EXPECT_EQ(s.Increment(), 2);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  for (NodeHost& node : s.nodes()) EXPECT_EQ(node.refusal(), absl::OkStatus());
}

TEST(GivenUp, NodesThatWereOnlyCutOffStopForGoodWhenTheNetworkHeals) {
  Scenario s;
  s.Do(Put(s.key, 1));
  s.Wait(1s);
  s.Isolate({"node1", "node2", "router1"});
  for (const char* far : {"node1", "node2"}) s.network().Block({"operator", far});
  s.Wait(5s);
  s.Do(Put(s.key, 2), 1);
  ASSERT_EQ(RecoverWithout(s, {"node1", "node2"}), absl::OkStatus());
  s.network().Heal();
  s.Wait(3s);
  EXPECT_THAT(s.nodes()[1].refusal().ToString(), HasSubstr("given up"));
  EXPECT_THAT(s.nodes()[2].refusal().ToString(), HasSubstr("given up"));
  EXPECT_EQ(s.Increment({}, 0), 2);
  EXPECT_EQ(s.Increment({}, 1), 3);

  for (NodeHost& node : s.nodes()) node.CutPower();
  s.nodes()[1].Start();
  s.nodes()[2].Start();
  EXPECT_FALSE(s.Execute(Get(s.key), 1).ok());
  EXPECT_THAT(s.nodes()[1].refusal().ToString(), HasSubstr("given up"));
}

TEST(LoneSurvivor, RecoversWithALaggingCatalogAndShowsThatItIsAlone) {
  Scenario s;
  NodeHost& survivor = *s.ReplicasOf(cluster::kCatalogGroup).back();
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    EraseIf(*frame.mutable_raft(), [&](const wire::RaftMessage& message) {
      return hop.to == survivor.address() && message.partition() == 0 &&
             message.kind() == wire::RaftMessage::APPEND;
    });
  });
  s.Do(Create("late"));
  s.Do(Put({"late", "key"}, 7));
  s.Wait(1s);
  std::vector<std::string> lost;
  for (NodeHost& node : s.nodes()) {
    node.CutPower();
    if (&node != &survivor) lost.push_back(node.address());
  }
  s.RemoveTap();
  survivor.Start();
  s.Wait(3s);

  ASSERT_EQ(RecoverWithout(s, lost), absl::OkStatus());
  s.Wait(10s);
  EXPECT_EQ(ValueOf(s.Do(Get({"late", "key"})).item), 7);
  const auto health = s.Do(v1::DescribeClusterRequest());
  EXPECT_THAT(health.nodes(), testing::SizeIs(1));
  EXPECT_EQ(health.under_replicated(), 1);
}

TEST(LostCatalog, TablesSurviveOnTheOtherNodesDisks) {
  Scenario s({.nodes = 6, .partitions = 8});
  s.Do(Create("dropped"));
  s.Do(Create("kept"));
  s.Do(DeleteTable("dropped"));
  s.Wait(3s);
  std::vector<std::string> lost;
  for (NodeHost* node : s.ReplicasOf(cluster::kCatalogGroup)) lost.push_back(node->address());
  for (RouterHost& router : s.routers()) router.Kill();
  for (NodeHost& node : s.nodes()) node.CutPower();
  for (NodeHost& node : s.nodes()) {
    if (std::ranges::count(lost, node.address()) == 0) node.Start();
  }
  s.Wait(3s);

  ASSERT_EQ(RecoverWithout(s, lost), absl::OkStatus());
  s.routers()[0].Start();
  EXPECT_THAT(s.Do(v1::ListTablesRequest()).table_names(), testing::ElementsAre("items", "kept"));
}

}  // namespace
}  // namespace roundel::sim
