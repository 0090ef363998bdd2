// Scenarios in which nodes, their disks and the links between them fail.
#include "cluster/health.h"
#include "node/partition/stored_item.h"
#include "node/replica/raft_codec.h"
#include "node/store/keys.h"
#include "node/store/record.h"
#include "roundel/wire/records.pb.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

using ::testing::HasSubstr;

const Shape kShortLogs{.partitions = 1, .log_retention_bytes = 16 << 10};

wire::ReplicaRecord RecordOf(NodeHost& node, PartitionId group) {
  return store::Decode<wire::ReplicaRecord>(node.disk().Get(store::ReplicaKey(group)));
}

Rows ItemsOn(NodeHost& node) { return RowsIn(node.disk(), store::Whole(store::Keyspace::kItem)); }

void Fill(Scenario& s, int items, size_t bytes, int64_t value = 0) {
  for (int i = 1; i <= items; ++i) s.Do(Put({s.key.table, s.key.partition, i}, value, bytes));
}

// The impostor takes the place of one of the two replicas that hold a write. If it were counted,
// it and the replica that missed the write would be a majority.
void ExpectNotCounted(Scenario& s, const std::function<void(NodeHost&)>& make_impostor) {
  s.Replica(2).Kill();
  s.Do(Put(s.key, 1));
  s.Replica(0).Kill();
  s.Replica(1).Kill();
  s.Replica(1).EmptyDisk();
  make_impostor(s.Replica(1));
  s.Replica(1).Start();
  s.Replica(2).Start();
  EXPECT_TRUE(absl::IsUnavailable(s.Execute(Get(s.key)).status()));

  s.Replica(0).Start();
  EXPECT_EQ(s.Read(), 1);
}

TEST(Stranger, AnEmptiedDiskIsNotCountedUntilItIsRebuilt) {
  Scenario s;
  NodeHost& emptied = s.Replica(1);
  ExpectNotCounted(s, [](NodeHost& /*node*/) {});
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_THAT(ItemsOn(emptied), testing::SizeIs(1));
  EXPECT_EQ(s.catalog().cluster().members_size(), 3);
}

TEST(Stranger, ANodeOfAnotherClusterIsNotCountedAndSaysSo) {
  Scenario s;
  Scenario other({.partitions = 1}, 2);
  other.Do(Put(other.key, 666));
  other.Wait(1s);
  ExpectNotCounted(s, [&](NodeHost& node) {
    store::Batch copy;
    for (const char keyspace : std::string("ilnpr")) {
      const store::Range all = store::Whole(static_cast<store::Keyspace>(keyspace));
      for (const auto& [key, value] : RowsIn(other.Replica(1).disk(), all)) copy.Put(key, value);
    }
    node.disk().Write(copy);
  });
  s.Wait(2s);
  EXPECT_EQ(s.Do(v1::DescribeClusterRequest()).under_replicated(), 1);
  EXPECT_THAT(s.Replica(1).refusal().ToString(), HasSubstr("belongs to another cluster"));
  EXPECT_EQ(s.Replica(0).refusal(), absl::OkStatus());
  EXPECT_EQ(ItemsOn(s.Replica(1)), ItemsOn(other.Replica(1)));
}

TEST(Leadership, LeavesAStalledDisk) {
  Scenario s;
  // Two healthy followers are a majority, so at first one of those must stall too.
  s.Replica(0).disk().set_stalled(true);
  s.Replica(1).disk().set_stalled(true);
  EXPECT_TRUE(OutcomeUnknown(s.Execute(Add(s.key, "first"), 0, 2s).status()));
  s.Replica(1).disk().set_stalled(false);
  EXPECT_EQ(s.Increment("first"), 1);
  s.Wait(5s);
  // Though it is the preferred leader, and answers heartbeats.
  for (int write = 0; write < 50; ++write, s.Wait(200ms)) {
    ASSERT_NE(&s.Leader(), &s.Replica(0));
    ASSERT_EQ(s.Execute(Add(s.key), 0, 200ms).status(), absl::OkStatus());
  }
  s.Heal();
  s.Wait(5s);
  EXPECT_EQ(&s.Leader(), &s.Replica(0));
}

TEST(Leadership, LeavesALeaderThatSendsButCannotHear) {
  Scenario s;
  for (const int rank : {1, 2}) {
    s.network().Block({s.Replica(rank).address(), s.Replica(0).address()});
  }
  EXPECT_EQ(s.Increment(), 1);
  EXPECT_NE(&s.Leader(), &s.Replica(0));
}

TEST(Leadership, ADeadLeadersLateHeartbeatsDoNotDelayTheElection) {
  Scenario s;
  std::map<std::string, wire::RaftMessage> heartbeats;
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    for (const wire::RaftMessage& message : frame.raft()) {
      if (message.kind() == wire::RaftMessage::HEARTBEAT && message.partition() == 1) {
        heartbeats[hop.to] = message;
      }
    }
  });
  s.Wait(1s);
  s.RemoveTap();
  ASSERT_EQ(heartbeats.size(), 2);
  s.Replica(0).Kill();
  for (int late = 0; late < 2; ++late) {
    s.Wait(3ms);
    for (const auto& [follower, heartbeat] : heartbeats) s.Forge(follower, heartbeat);
  }
  // An election timeout is 800 ms at least.
  EXPECT_EQ(s.Execute(Add(s.key), 0, 500ms).status(), absl::OkStatus());
}

TEST(Leadership, ADrainingReplicaVotesButNeverRuns) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    Scenario s({.partitions = 1}, seed);
    s.Replica(1).Drain([] {});
    s.Wait(100ms);
    s.Isolate({s.Replica(0).address()});
    EXPECT_EQ(s.Increment(), 1);
    EXPECT_EQ(&s.Leader(), &s.Replica(2));
  }
}

TEST(Leadership, IsSettledSoonAfterARestartThoughThePreferredLogIsShort) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    Scenario s({.partitions = 1}, seed);
    s.Replica(0).Kill();
    EXPECT_EQ(s.Increment(), 1);
    s.Wait(1s);
    for (const int rank : {1, 2}) s.Replica(rank).Kill();
    s.Heal();
    EXPECT_EQ(s.Execute(Get(s.key), 0, 500ms).status(), absl::OkStatus());
  }
}

TEST(Leadership, IsHandedOverInADrain) {
  Scenario s;
  s.Replica(0).Drain([&] { s.Replica(0).Kill(); });
  for (int count = 1; count <= 50; ++count) {
    ASSERT_EQ(s.Execute(Add(s.key), 0, 50ms).status(), absl::OkStatus());
  }
  EXPECT_FALSE(s.Replica(0).running());
  EXPECT_EQ(s.Read(), 50);
  EXPECT_EQ(s.Metric("roundel_failovers_total"), 0);
}

TEST(StoredEntry, IsTheSameWhetherWrittenInPartsOrByProtobuf) {
  for (const uint64_t term : {1UL, 127UL, 128UL, 1UL << 50}) {
    for (const size_t size : {0, 127, 128, 1 << 20}) {
      const auto changes = std::make_shared<const std::string>(size, 'c');
      store::Batch whole;
      whole.Put("l", node::ToWire(raft::Entry{{term}, {1}, changes}).SerializeAsString());
      store::Batch parts;
      parts.Put("l", node::EntryHead({term}, size), *changes);
      EXPECT_EQ(parts.bytes(), whole.bytes());
    }
  }
}

// Each item is written once, and its row names the entry that wrote it.
TEST(Crash, LeavesTheDataOfTheAppliedIndexAndTheLogAfterIt) {
  Scenario s({.partitions = 1, .log_retention_bytes = 4 << 10});
  int written = 0;
  for (int crash = 0; crash < 30; ++crash) {
    NodeHost& victim = s.Replica(crash % 3);
    victim.disk().set_stalled(true);
    for (int i = 0; i < 5; ++i) s.Do(Put({s.key.table, s.key.partition, ++written}, 0, 1000));
    victim.CutPower(crash / 3);

    const uint64_t applied =
        store::DecodeNumber(victim.disk().Get(store::AppliedKey(kFirstPartition)));
    s.Do(Delete(s.key));
    Rows expected = ItemsOn(s.Leader());
    std::erase_if(expected, [&](const auto& row) {
      return node::StoredItem::FromRow(row.second).version > applied;
    });
    EXPECT_TRUE(ItemsOn(victim) == expected) << "crash " << crash;
    EXPECT_LE(RecordOf(victim, kFirstPartition).compacted().index(), applied);
    s.Heal();
    ASSERT_EQ(s.Converge(), absl::OkStatus());
  }
  EXPECT_GT(s.world().tally().at("writes lost"), 100);
  EXPECT_GT(RecordOf(s.Replica(0), kFirstPartition).compacted().index(), 100);
}

// Leaves the last replica stopped, with rows that have since been changed and deleted, and in need
// of a snapshot of several chunks.
NodeHost& LeaveBehind(Scenario& s) {
  s.Do(Put(s.key, 1));
  Fill(s, 6, 10, 1);
  s.Wait(200ms);
  s.Replica(2).Kill();
  s.Do(Delete(s.key));
  Fill(s, 6, 150 << 10, 2);
  return s.Replica(2);
}

TEST(Snapshot, ACrashAtAnyStepLeavesTheOldStateOrTheNew) {
  int crashes_while_installing = 0;
  bool finished = false;
  for (uint64_t step = 1; !finished; ++step) {
    for (const bool keep_unsynced : {true, false}) {
      SCOPED_TRACE(fmt::format("write {}, unsynced writes kept: {}", step, keep_unsynced));
      Scenario s(kShortLogs);
      NodeHost& victim = LeaveBehind(s);
      const Rows old_items = ItemsOn(victim);
      const Rows new_items = ItemsOn(s.Replica(0));
      const uint64_t last_write = victim.disk().writes() + step;
      victim.Start();
      finished = !s.world().RunUntil([&] { return victim.disk().writes() >= last_write; }, 5s);
      victim.CutPower(keep_unsynced && !finished ? victim.disk().writes() - last_write : SIZE_MAX);
      if (RecordOf(victim, kFirstPartition).installing()) ++crashes_while_installing;

      // Alone, it can only finish or drop what it has. A reader sees no state in between.
      s.Isolate({victim.address(), s.routers()[1].address()});
      victim.Start();
      router::QueryRequest query = Query(s.key);
      query.options.consistent_read = false;
      const size_t seen = s.Do(query, 1).count;
      const Rows items = ItemsOn(victim);
      EXPECT_TRUE(items == old_items || items == new_items);
      EXPECT_EQ(seen, items.size());
      s.Heal();
      ASSERT_EQ(s.Converge(), absl::OkStatus());
      EXPECT_TRUE(RowsIn(victim.disk(), store::Whole(store::Keyspace::kStaging)).empty());
    }
  }
  EXPECT_GE(crashes_while_installing, 3);
}

std::vector<wire::Request> CatchUpAndRecordChunks(Scenario& s, NodeHost& laggard) {
  std::vector<wire::Request> chunks;
  s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    for (const wire::Request& request : frame.requests()) {
      if (request.has_snapshot_chunk()) chunks.push_back(request);
    }
  });
  laggard.Start();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  s.RemoveTap();
  return chunks;
}

wire::Outcome Offer(Scenario& s, NodeHost& node, const wire::Request& chunk) {
  return s.Await(s.proxy().CallNode(node.address(), chunk, s.loop().Now() + 1s)).value().outcome();
}

TEST(Snapshot, AStaleOneChangesNothing) {
  Scenario s(kShortLogs);
  NodeHost& follower = LeaveBehind(s);
  const std::vector<wire::Request> chunks = CatchUpAndRecordChunks(s, follower);
  ASSERT_GE(chunks.size(), 3);
  Fill(s, 3, 10, 3);
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  const Rows newer = s.RowsOf(follower, kFirstPartition);
  for (const wire::Request& chunk : chunks) EXPECT_EQ(Offer(s, follower, chunk), wire::OK);
  s.Wait(1s);
  EXPECT_TRUE(s.RowsOf(follower, kFirstPartition) == newer);
  EXPECT_EQ(s.Metric("roundel_snapshots_installed_total"), 1);
}

TEST(Snapshot, KeepsToItsOwnRange) {
  Scenario s({.partitions = 4, .log_retention_bytes = kShortLogs.log_retention_bytes});
  for (int i = 0; i < 40; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i));
  NodeHost& follower = LeaveBehind(s);
  std::vector<wire::Request> chunks = CatchUpAndRecordChunks(s, follower);
  // The neighbours were not sent again, and are whole.
  EXPECT_EQ(s.Metric("roundel_snapshots_installed_total"), 1);

  const PartitionId neighbour{(s.partition().value % 4) + 1};
  const Rows theirs = s.RowsOf(follower, neighbour);
  for (const std::string& key : {theirs.begin()->first, theirs.rbegin()->first}) {
    store::Batch trespass;
    trespass.Put(key, "row");
    chunks.at(0).mutable_snapshot_chunk()->set_rows(trespass.bytes());
    EXPECT_EQ(Offer(s, follower, chunks[0]), wire::INVALID);
  }
}

TEST(Snapshot, AReplicaThatIsInstallingOneStillVotes) {
  Scenario s(kShortLogs);
  NodeHost& installer = LeaveBehind(s);
  installer.Start();
  ASSERT_TRUE(
      s.world().RunUntil([&] { return RecordOf(installer, kFirstPartition).installing(); }));
  installer.disk().set_congested(true);
  s.Isolate({s.Replica(0).address()});
  s.Wait(4s);
  const wire::ReplicaRecord record = RecordOf(installer, kFirstPartition);
  EXPECT_TRUE(record.installing());
  EXPECT_EQ(record.vote(), RecordOf(s.Replica(1), kFirstPartition).replica());
}

TEST(Bounds, ASlowFollowerDoesNotGrowTheLog) {
  Scenario s(kShortLogs);
  s.Replica(2).disk().set_congested(true);
  for (int round = 0; round < 20; ++round) {
    Fill(s, 20, 1000, round);
    size_t log_bytes = 0;
    for (const auto& row : RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kLog))) {
      log_bytes += row.second.size();
    }
    ASSERT_LT(log_bytes, 2 * kShortLogs.log_retention_bytes);
  }
  s.Heal();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_GE(s.Metric("roundel_snapshots_installed_total"), 1);
}

TEST(Bounds, LargeEntriesLeaveEveryLogWithoutWaitingForATick) {
  Scenario s;
  for (int value = 0; value < 10; ++value) {
    s.Do(Put(s.key, value, 100 << 10));
    s.Wait(20ms);
    for (const int rank : {0, 1, 2}) {
      for (const auto& row : RowsIn(s.Replica(rank).disk(), store::Whole(store::Keyspace::kLog))) {
        EXPECT_LT(row.second.size(), 100 << 10) << "put " << value << ", replica " << rank;
      }
    }
  }
}

TEST(Bounds, ALeaderThatCannotCommitRejectsWhatItHasNoRoomFor) {
  Scenario s;
  for (const int rank : {1, 2}) s.Replica(rank).disk().set_stalled(true);
  std::vector<Task<ResultOf<router::PutItemRequest>>> puts;
  puts.reserve(30);
  for (int i = 0; i < 30; ++i) {
    puts.push_back(s.Begin(Put({s.key.table, s.key.partition, i}, i, 300 << 10), 0, 500ms));
  }
  size_t unknown = 0;
  for (const auto& result : s.Await(WhenAll(std::move(puts)))) {
    if (OutcomeUnknown(result.status())) {
      ++unknown;
    } else {
      EXPECT_TRUE(absl::IsResourceExhausted(result.status())) << result.status();
    }
  }
  EXPECT_LT(unknown, 20);
  s.Heal();
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  s.Do(Put({s.key.table, "after"}, 0));
  EXPECT_THAT(ItemsOn(s.Replica(0)).size(),
              testing::AllOf(testing::Gt(10), testing::Le(unknown + 1)));
}

TEST(Bounds, AReaderThatTakesNoAnswersIsGivenNoMore) {
  Scenario s;
  s.Do(Put(s.key, 1, 390 << 10));
  s.network().Block({s.Replica(0).address(), s.routers()[0].address()});
  std::vector<Task<ResultOf<router::GetItemRequest>>> gets;
  for (int i = 0; i < 200; ++i, s.Wait(1ms)) gets.push_back(s.Begin(Get(s.key), 0, 500ms));
  for (const auto& result : s.Await(WhenAll(std::move(gets)))) EXPECT_FALSE(result.ok());
  EXPECT_NEAR(s.network().longest_queue_bytes(), net::kBackedUpBytes, 1 << 20);
  EXPECT_EQ(s.Read(1), 1);
}

TEST(Bounds, TransactionalReadsThatCannotBeConfirmedDoNotPileUp) {
  Scenario s;
  s.Do(Put(s.key, 1, 390 << 10));
  s.network().set_tap([](const Network::Hop& /*hop*/, wire::Frame& frame) { frame.clear_raft(); });
  std::vector<Task<ResultOf<router::TransactGetItemsRequest>>> reads;
  reads.reserve(40);
  for (int i = 0; i < 40; ++i) reads.push_back(s.Begin(GetAll({s.key}), 0, 300ms));
  const auto refused = [](const auto& read) { return absl::IsResourceExhausted(read.status()); };
  EXPECT_NEAR(std::ranges::count_if(s.Await(WhenAll(std::move(reads))), refused), 20, 2);
  s.RemoveTap();
  s.Do(GetAll({s.key}));
}

}  // namespace
}  // namespace roundel::sim
