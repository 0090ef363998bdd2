#include "tests/sim/simulation.h"

#include <gmock/gmock.h>

#include "node/store/keys.h"
#include "tests/sim/faults.h"
#include "tests/sim/registers.h"

namespace roundel::sim {
namespace {

using enum Operation::Kind;
using ::testing::HasSubstr;

TEST(Simulation, KeepsEveryPromiseUnderEveryFault) {
  Tally tally;
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    const Report report = Simulate(seed);
    EXPECT_EQ(report.verdict, absl::OkStatus()) << "seed " << seed;
    for (const auto& [name, times] : report.tally) tally[name] += times;
  }
  for (const std::string& fault : FaultNames()) EXPECT_GT(tally[fault], 0) << fault;
  for (const char* effect : {"writes lost",
                             "snapshots installed",
                             "replicas made",
                             "splits",
                             "quiet leaders cut off",
                             "bulk slices",
                             "prefetches",
                             "nodes decommissioned",
                             "disks lost",
                             "blocks lost",
                             "old copies refused",
                             "levels raised",
                             "frames lost",
                             "frames reordered",
                             "outcomes unknown",
                             "requests rejected",
                             "doubts settled by a retry",
                             "conditions failed",
                             "PutItem succeeded",
                             "GetItem succeeded",
                             "UpdateItem succeeded",
                             "DeleteItem succeeded",
                             "Query succeeded",
                             "TransactWriteItems succeeded",
                             "TransactGetItems succeeded",
                             "TransactionCanceledException",
                             "tokens replayed",
                             "backups read",
                             "pasts read",
                             "restores to a time",
                             "rewinds",
                             "batons passed",
                             "tables re-created",
                             "indexes added",
                             "indexes removed",
                             "vector indexes added",
                             "searches checked",
                             "stream pages read",
                             "checkpoints saved",
                             "writes recorded",
                             "items expired",
                             "writes during a backfill"}) {
    EXPECT_GT(tally[effect], 0) << effect;
  }
}

// In these, a request to rebuild a replica meets the moves of a decommission.
TEST(Simulation, ComesToRestThoughMovesAreCancelled) {
  for (const uint64_t seed : {144, 224}) {
    EXPECT_EQ(Simulate(seed).verdict, absl::OkStatus()) << "seed " << seed;
  }
}

TEST(Simulation, ReplaysASeed) {
  for (const uint64_t seed : {21, 22, 23}) {
    const Report first = Simulate(seed);
    const Report second = Simulate(seed);
    EXPECT_EQ(first.digest, second.digest);
    EXPECT_EQ(first.tally, second.tally);
  }
}

template <typename Clients>
std::string AfterABlackout(bool disks_lie) {
  Cluster cluster(1, {});
  Clients workload(cluster);
  cluster.world().RunFor(1s);
  for (NodeHost& node : cluster.nodes()) {
    if (disks_lie) node.disk().Lie();
  }
  workload.Start(4);
  cluster.world().RunFor(1s);
  for (NodeHost& node : cluster.nodes()) node.CutPower();
  cluster.Heal();
  cluster.world().RunFor(3s);
  return workload.Finish().ToString();
}

TEST(Simulation, CatchesAnAnswerBeforeItsSync) {
  EXPECT_EQ(AfterABlackout<Registers>(false), "OK");
  EXPECT_THAT(AfterABlackout<Registers>(true), HasSubstr("not linearizable"));
  EXPECT_THAT(AfterABlackout<Counters>(true), HasSubstr("not linearizable"));
}

// Answers each heartbeat that cannot arrive, as its follower would have.
void ForgeHeartbeatReplies(Cluster& cluster) {
  cluster.network().set_tap([&cluster](const Network::Hop& hop, wire::Frame& frame) {
    for (const wire::RaftMessage& heartbeat : frame.raft()) {
      if (heartbeat.kind() != wire::RaftMessage::HEARTBEAT) continue;
      if (!cluster.network().blocked(hop)) continue;
      wire::RaftMessage reply = heartbeat;
      reply.set_kind(wire::RaftMessage::HEARTBEAT_REPLY);
      reply.set_from_replica(heartbeat.to_replica());
      reply.set_to_replica(heartbeat.from_replica());
      for (const wire::Member& member : cluster.layout().cluster().members()) {
        if (member.address() == hop.to) reply.set_from_node(member.id());
      }
      cluster.Forge(hop.from, reply);
    }
  });
}

std::string WithALeaderCutOff(bool forged) {
  Cluster cluster(1, {.partitions = 1});
  Registers workload(cluster);
  workload.Start(24);
  cluster.world().RunFor(200ms);
  if (forged) ForgeHeartbeatReplies(cluster);
  cluster.Isolate({cluster.LeaderOf({1}).address(), cluster.routers()[0].address()});
  cluster.world().RunFor(5s);
  cluster.Heal();
  return workload.Finish().ToString();
}

TEST(Simulation, CatchesAnUnconfirmedRead) {
  EXPECT_EQ(WithALeaderCutOff(false), "OK");
  EXPECT_THAT(WithALeaderCutOff(true), HasSubstr("not linearizable"));
}

TEST(Simulation, CatchesReplicasThatDiffer) {
  Cluster cluster(1, {});
  EXPECT_EQ(cluster.Converge(), absl::OkStatus());
  store::Batch stray;
  stray.Put(store::ItemKey({7}, "a token and a key"), "row");
  cluster.nodes()[1].disk().Write(stray);
  EXPECT_THAT(cluster.Converge().ToString(), HasSubstr("differ at the row"));
}

// `doubtful` is abandoned first, and then the others follow one another.
bool Explains(const std::vector<Operation>& doubtful, const std::vector<Operation>& seen) {
  History history;
  for (const Operation& operation : doubtful) history.Abandon(history.Begin(), operation);
  for (const Operation& operation : seen) history.End(history.Begin(), operation);
  return history.CheckLinearizable().ok();
}

TEST(History, FollowsEachKindOfOperation) {
  EXPECT_TRUE(Explains({}, {{kRead}, {kWrite, 1}, {kSwap, 2, 1}, {kRefused, {}, 1}, {kAdd, 3}}));
  EXPECT_FALSE(Explains({}, {{kWrite, 1}, {kWrite}, {kRead, 1}}));
  EXPECT_FALSE(Explains({}, {{kWrite, 1}, {kSwap, 3, 2}}));
  EXPECT_FALSE(Explains({}, {{kWrite, 1}, {kRefused, {}, 1}}));
  EXPECT_FALSE(Explains({}, {{kAdd, 1}, {kAdd, 1}}));
  EXPECT_FALSE(Explains({}, {{kAdd, 1}, {kAdd, 3}}));
}

TEST(History, AnUnknownOutcomeTakesEffectLateOrNeverButNotTwice) {
  EXPECT_TRUE(Explains({{kWrite, 9}}, {{kWrite, 1}, {kRead, 1}}));
  EXPECT_TRUE(Explains({{kWrite, 9}}, {{kWrite, 1}, {kRead, 1}, {kRead, 9}}));
  EXPECT_FALSE(Explains({{kWrite, 9}}, {{kRead, 9}, {kWrite, 1}, {kRead, 9}}));
  const std::vector<Operation> additions(40, {kAdd});
  EXPECT_TRUE(Explains(additions, {{kAdd, 20}, {kAdd, 42}}));
  EXPECT_FALSE(Explains(additions, {{kAdd, 20}, {kAdd, 43}}));
}

TEST(History, NothingTakesEffectBeforeItBegins) {
  History history;
  history.End(history.Begin(), {kRead, 1});
  history.Abandon(history.Begin(), {kWrite, 1});
  EXPECT_FALSE(history.CheckLinearizable().ok());
}

TEST(History, AWriteUnderWayMayBeSeenButNotThenUnseen) {
  for (const bool unseen : {false, true}) {
    History history;
    const History::Call write = history.Begin();
    history.End(history.Begin(), {kRead});
    history.End(history.Begin(), {kRead, 1});
    if (unseen) history.End(history.Begin(), {kRead});
    history.End(write, {kWrite, 1});
    EXPECT_EQ(history.CheckLinearizable().ok(), !unseen);
  }
}

}  // namespace
}  // namespace roundel::sim
