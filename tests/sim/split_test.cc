// Scenarios in which a partition splits, and something is caught on the wrong side.
#include <cmath>

#include "cluster/recover.h"
#include "node/replica/owned_data.h"
#include "node/replica/replica_store.h"
#include "node/store/keys.h"
#include "node/store/record.h"
#include "router/ops/streams/subscription.h"
#include "tests/sim/load.h"
#include "tests/sim/streamed.h"

namespace roundel::sim {
namespace {

using ::testing::HasSubstr;

constexpr PartitionId kChild{2};

v1::SplitPartitionRequest Splitting(PartitionId partition = kFirstPartition) {
  v1::SplitPartitionRequest request;
  request.set_partition(partition.value);
  return request;
}

// A partition with so little in it splits in the middle.
Key KeyInHalf(bool upper, int skip = 0) {
  for (int i = 0;; ++i) {
    Key key{"items", std::to_string(i)};
    if ((key.token().value >> 63 == 1) == upper && skip-- == 0) return key;
  }
}

void SplitNow(Scenario& s, PartitionId partition = kFirstPartition) {
  EXPECT_TRUE(s.Do(Splitting(partition)).finished());
  s.Wait(100ms);
}

// Until the next tap.
template <typename Predicate>
void LoseRequests(Scenario& s, Predicate lost) {
  EditRequests(s, [lost](const Network::Hop& hop, wire::Request& request) {
    if (lost(hop, request)) request.Clear();
  });
}

// The second router hears no more of the catalog.
void BlindRouter(Scenario& s) {
  s.LoseReplies([&s](const Network::Hop& hop, const wire::Reply& reply) {
    return hop.to == s.routers()[1].address() && reply.has_catalog_update();
  });
}

// The replica is sent no more of the partition's log than it has once the split is in that.
void HoldBack(Scenario& s, const std::string& address) {
  s.network().set_tap([address, held = false](const Network::Hop& hop, wire::Frame& frame) mutable {
    EraseIf(*frame.mutable_raft(), [&](const wire::RaftMessage& message) {
      if (hop.to != address || message.partition() != kFirstPartition.value) return false;
      held = held || std::ranges::any_of(message.entries(), [](const wire::Entry& entry) {
               return node::ChildIn(kFirstPartition, entry.changes()).has_value();
             });
      return held;
    });
  });
}

TEST(Split, ARetryThatCrossesItTakesEffectOnce) {
  Scenario s;
  const Key key = KeyInHalf(true);
  EXPECT_EQ(ValueOf(s.Do(Add(key, "once")).attributes), 1);
  SplitNow(s);
  EXPECT_EQ(s.catalog().PartitionOf(key.token()).id(), kChild.value);
  EXPECT_EQ(ValueOf(s.Do(Add(key, "once"), 1).attributes), 1);
  EXPECT_EQ(s.Metric("roundel_failovers_total"), 0);

  // Nor does it matter that the two have no node in common any more.
  for (int i = 0; i < 3; ++i) s.AddNode();
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(ValueOf(s.Do(Add(key, "once")).attributes), 1);
}

TEST(Split, ATransactionsTokenIsKnownToWhicheverHalfDecides) {
  Scenario s;
  const Key from = KeyInHalf(false);
  const Key to = KeyInHalf(true);
  s.Do(Put(from, 100));
  const auto pay = [&](int token) {
    auto request = Transfer(from, to, 1);
    request.client_request_token = std::to_string(token);
    return s.Do(request).replayed;
  };
  for (int token = 0; token < 8; ++token) EXPECT_FALSE(pay(token));
  SplitNow(s);
  for (int token = 0; token < 8; ++token) EXPECT_TRUE(pay(token));
  EXPECT_EQ(ValueOf(s.Do(Get(to)).item), 8);
}

TEST(Split, TheParentRefusesARouterThatHasNotHeardOfIt) {
  Scenario s;
  const Key key = KeyInHalf(true);
  s.Do(Put(key, 1), 1);
  BlindRouter(s);
  SplitNow(s);
  s.Do(Put(key, 2));
  for (const absl::Status& refusal :
       {s.Execute(Put(key, 3), 1, 500ms).status(), s.Execute(Get(key), 1, 500ms).status(),
        s.Execute(router::ScanRequest{.table_name = key.table}, 1, 500ms).status(),
        s.Execute(GetAll({key}), 1, 500ms).status()}) {
    EXPECT_TRUE(absl::IsUnavailable(refusal)) << refusal;
  }
  s.RemoveTap();
  EXPECT_EQ(ValueOf(s.Do(Get(key), 1).item), 2);
}

TEST(Split, BothHalvesServeThoughTheCatalogNeverHearsOfItsEnd) {
  Scenario s;
  const Key low = KeyInHalf(false);
  const Key high = KeyInHalf(true);
  s.Do(Put(low, 10));
  LoseRequests(s, [](const auto& /*hop*/, const wire::Request& request) {
    return request.catalog_change().has_end_split();
  });
  EXPECT_FALSE(s.Do(Splitting()).finished());
  EXPECT_EQ(s.Metric("roundel_splits_total"), 1);

  s.Do(Put(high, 1));
  s.Do(Transfer(low, high, 1), 1);
  EXPECT_EQ(ValueOf(s.Do(GetAll({low, high})).items[1]), 2);
  EXPECT_EQ(s.ScanAll(low.table).value().size(), 2);
  EXPECT_EQ(s.catalog().cluster().ring_size(), 1);
  s.RemoveTap();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(s.catalog().cluster().ring_size(), 2);
}

TEST(Split, NoWriteWaitsLong) {
  Scenario s;
  const Key key = KeyInHalf(true);
  Task<ResultOf<v1::SplitPartitionRequest>> split = s.Begin(Splitting());
  Duration longest{};
  for (int i = 1; i <= 200; ++i) {
    const Instant began = s.world().now();
    EXPECT_EQ(ValueOf(s.Do(Add(key)).attributes), i);
    longest = std::max(longest, s.world().now() - began);
  }
  EXPECT_TRUE(s.Await(std::move(split)).value().finished());
  EXPECT_LT(longest, 50ms);
}

TEST(Split, WaitsForALockAndGivesUpOnOneThatStays) {
  Scenario s;
  const Key low = KeyInHalf(false);
  const Key high = KeyInHalf(true);
  s.Do(Put(low, 10));
  LoseRequests(
      s, [](const auto& /*hop*/, const wire::Request& request) { return request.has_resolve(); });
  auto payment = s.Begin(Transfer(low, high, 1), 1, 25s);
  s.Wait(100ms);
  EXPECT_THAT(s.Execute(Splitting(), 0, 20s).status().ToString(), HasSubstr("could not split"));

  s.RemoveTap();
  EXPECT_EQ(s.Await(std::move(payment)).status(), absl::OkStatus());
  SplitNow(s);
  EXPECT_EQ(ValueOf(s.Do(Get(high)).item), 1);
}

TEST(Split, AReplicaThatMissedItIsSentBothHalves) {
  Scenario s({.partitions = 1, .log_retention_bytes = 1 << 10});
  const Key low = KeyInHalf(false);
  const Key high = KeyInHalf(true);
  s.Do(Put(high, 1));
  NodeHost& behind = s.Replica(2);
  HoldBack(s, behind.address());
  SplitNow(s);
  for (int i = 0; i < 100; ++i) s.Do(Add(i % 2 == 0 ? low : high));
  EXPECT_FALSE(behind.disk().Get(store::ReplicaKey(kChild)));

  s.RemoveTap();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(s.Metric("roundel_snapshots_installed_total"), 2);
  s.Replica(0).Kill();
  EXPECT_EQ(ValueOf(s.Do(Get(high)).item), 51);
}

TEST(Split, IsFinishedByAReplicaThatMissedItIfAnotherIsLost) {
  Scenario s({.partitions = 1, .log_retention_bytes = 1 << 10});
  const std::vector<NodeHost*> replicas = s.ReplicasOf(kFirstPartition);
  // The child elects nobody, while the parent's log grows without the third replica.
  s.network().set_tap([&](const Network::Hop& hop, wire::Frame& frame) {
    EraseIf(*frame.mutable_raft(), [&](const wire::RaftMessage& message) {
      return message.partition() == kChild.value ||
             (message.partition() != 0 && hop.to == replicas[2]->address() &&
              message.entries_size() > 0);
    });
  });
  EXPECT_FALSE(s.Do(Splitting()).finished());
  for (int i = 0; i < 100; ++i) s.Do(Add(KeyInHalf(false)));
  replicas[1]->Kill();
  s.RemoveTap();
  s.Wait(5s);
  EXPECT_EQ(s.catalog().cluster().ring_size(), 2);
}

TEST(Split, ANewcomerIsNotSentTheLogFromBeforeIt) {
  Scenario s;
  const Key high = KeyInHalf(true);
  s.Do(Put(high, 1));
  SplitNow(s);
  s.Do(Put(high, 2));
  s.AddNode();
  s.Wait(2s);
  s.Do(Decommissioning(s.Replica(1).address()));
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(Split, AScrubThatIsUnderWayStillEnds) {
  Scenario s;
  s.Wait(1s);
  // So that its mark is applied in one turn with the split, which ends the leadership.
  s.network().set_tap([](const Network::Hop& /*hop*/, wire::Frame& frame) {
    EraseIf(*frame.mutable_raft(), [](const wire::RaftMessage& message) {
      return message.partition() != 0 && message.kind() == wire::RaftMessage::APPEND_ACCEPTED;
    });
  });
  v1::VerifyPartitionRequest verify;
  verify.set_partition(kFirstPartition.value);
  Task<ResultOf<v1::VerifyPartitionRequest>> scrub = s.Begin(verify);
  Task<ResultOf<v1::SplitPartitionRequest>> split = s.Begin(Splitting());
  s.Wait(200ms);
  ASSERT_EQ(s.Metric("roundel_splits_total"), 1);
  s.RemoveTap();
  EXPECT_TRUE(s.Await(std::move(split)).value().finished());
  EXPECT_EQ(s.Await(std::move(scrub)).value().replicas_size(), 3);
}

TEST(Split, IsRefusedWithTheReason) {
  Scenario old({.partitions = 1, .level = 1});
  EXPECT_THAT(old.Execute(Splitting()).status().ToString(), HasSubstr("upgrade finish"));

  Scenario s;
  for (const uint64_t absent : {0, 2}) {
    EXPECT_THAT(s.Execute(Splitting({absent})).status().ToString(), HasSubstr("no partition"));
  }
  s.Replica(2).Kill();
  s.Wait(2s);
  EXPECT_THAT(s.Execute(Splitting()).status().ToString(), HasSubstr("a replica is down"));
}

TEST(Split, RecoveryKeepsTheChildsItemsFromASurvivorThatMissedIt) {
  Scenario s;
  const Key high = KeyInHalf(true);
  s.Do(Put(high, 1));
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  const std::vector<NodeHost*> replicas = s.ReplicasOf(kFirstPartition);
  HoldBack(s, replicas[2]->address());
  SplitNow(s);
  replicas[0]->Kill();
  replicas[1]->Kill();
  s.RemoveTap();

  const Instant deadline = s.loop().Now() + 60s;
  const auto recovery = s.Await(cluster::PlanRecovery(
      s.loop(), s.proxy(), {replicas[0]->address(), replicas[1]->address()}, deadline));
  ASSERT_EQ(recovery.status(), absl::OkStatus());
  ASSERT_EQ(s.Await(cluster::Recover(s.loop(), s.proxy(), *recovery, deadline)), absl::OkStatus());
  s.Wait(10s);
  EXPECT_EQ(ValueOf(s.Do(Add(high)).attributes), 2);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(Split, RecoveryRecordsOneThatTheCatalogNeverHeardTheEndOf) {
  Scenario s;
  const Key high = KeyInHalf(true);
  LoseRequests(s, [](const auto& /*hop*/, const wire::Request& request) {
    return request.catalog_change().has_end_split();
  });
  s.Do(Splitting());
  s.Do(Put(high, 1));
  s.Wait(1s);
  s.nodes()[0].Kill();
  s.nodes()[1].Kill();

  const Instant deadline = s.loop().Now() + 60s;
  const auto recovery =
      s.Await(cluster::PlanRecovery(s.loop(), s.proxy(), {"node0", "node1"}, deadline));
  ASSERT_EQ(recovery.status(), absl::OkStatus());
  ASSERT_EQ(s.Await(cluster::Recover(s.loop(), s.proxy(), *recovery, deadline)), absl::OkStatus());
  s.Wait(10s);
  EXPECT_EQ(s.catalog().cluster().ring_size(), 2);
  EXPECT_EQ(ValueOf(s.Do(Get(high)).item), 1);
}

TEST(Split, ItemsExpireOnTimeInAGrandchild) {
  Streamed s;
  s.Expire(true);
  const int64_t due = UnixSeconds(s) + 20;
  for (int i = 0; i < 20; ++i) {
    router::PutItemRequest put = Put(s.KeyNumber(i), i);
    put.item.Put(kExpiresAt, item::Number(due));
    s.Do(put);
  }
  SplitNow(s);
  SplitNow(s, kChild);
  s.Do(Put(KeyInHalf(true), -1));
  s.WaitUntil(due, -1s);
  EXPECT_EQ(s.Values().size(), 20);
  s.WaitUntil(due, 5s);
  EXPECT_THAT(s.Values(), testing::ElementsAre(-1));
  EXPECT_EQ(s.consumer.CheckReplay(), absl::OkStatus());
}

TEST(Split, ClosesAShardWhoseChildrenNameIt) {
  Streamed s;
  const auto shards = [&] { return s.Do(router::DescribeStreamRequest{{s.key.table}}).shards; };
  const std::string parent = shards().at(0).shard_id;
  for (const bool upper : {false, true}) s.Do(Put(KeyInHalf(upper), 1));
  SplitNow(s);
  for (const bool upper : {false, true}) s.Do(Put(KeyInHalf(upper), 2));

  const std::vector<router::ShardDescription> after = shards();
  ASSERT_EQ(after.size(), 3);
  EXPECT_EQ(after[0].shard_id, parent);
  for (const router::ShardDescription& child : std::span(after).subspan(1)) {
    EXPECT_EQ(child.parent_shard_id, parent);
    EXPECT_GT(child.starting_sequence_number, after[0].ending_sequence_number.value());
    EXPECT_FALSE(child.ending_sequence_number);
  }
  EXPECT_THAT(s.Story(), testing::ElementsAre("1", "1", "2", "2"));

  s.Do(DisableStream(s.key.table));
  s.Do(EnableStream(s.key.table));
  EXPECT_EQ(shards().size(), 2);
  EXPECT_FALSE(shards()[0].parent_shard_id);
}

TEST(Split, LeavesAStreamThatHasEndedAsItWas) {
  Streamed s;
  s.Do(Put(s.key, 1));
  s.Do(DisableStream(s.key.table));
  const router::DescribeStreamRequest describe{s.consumer.stream()};
  const uint64_t end = s.Do(describe).shards.at(0).ending_sequence_number.value();
  SplitNow(s);
  ASSERT_EQ(s.Do(describe).shards.size(), 1);
  EXPECT_EQ(s.Do(describe).shards[0].ending_sequence_number, end);
  EXPECT_THAT(s.Story(), testing::ElementsAre("1"));
  EXPECT_TRUE(s.consumer.finished());
}

// The child, on another loop, may write between the parent's search and its deletion.
TEST(Split, DeletingTheParentSparesWhatTheChildWritesMeanwhile) {
  Scenario s;
  s.Do(Put(KeyInHalf(false), 1));
  SplitNow(s);
  const wire::Partition& parent = *s.catalog().FindGroup(kFirstPartition);
  const std::string token = store::EncodeNumber(KeyInHalf(true).token().value);
  const std::string later = store::EncodeNumber(7) + token;
  for (const std::string& key :
       {store::RetryPrefix(kFirstPartition) + later, store::TokenPrefix(kFirstPartition) + later,
        store::CollectionKey(kFirstPartition, {1}, token),
        store::CollectionKey(kFirstPartition, {7}, token)}) {
    EXPECT_TRUE(node::Owns(*s.catalog().FindGroup(kChild), key));
    for (const store::Range& range : node::OwnedRanges(s.Replica(0).disk(), parent)) {
      EXPECT_FALSE(range.begin <= key && key < range.end);
    }
  }
}

TEST(Split, APositionMustNameOneShardForEachItem) {
  Streamed s;
  SplitNow(s);
  const cluster::Shard& parent = *s.Catalog()->shards().Find({kFirstPartition.value});
  const auto [number, left, right] =
      std::array{parent.number, parent.children[0], parent.children[1]};
  const auto resumes = [&](const std::vector<cluster::ShardNumber>& shards) {
    router::Bookmark bookmark{.cluster = {s.catalog().cluster().id()}, .stream = s.stream_id};
    for (const cluster::ShardNumber shard : shards) bookmark.positions[shard] = 0;
    v1::SubscribeRequest request;
    request.mutable_stream()->set_table_name(s.key.table);
    request.set_position(bookmark.Encode());
    return s.Execute(request).ok();
  };
  EXPECT_TRUE(resumes({number}));
  EXPECT_TRUE(resumes({left, right}));
  EXPECT_FALSE(resumes({left}));
  EXPECT_FALSE(resumes({number, right}));
}

TEST(AutoSplit, GivesEachLoopAPartition) {
  Scenario s({.partitions = 1, .loops = 2, .split_size_bytes = 1 << 30});
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(s.catalog().cluster().ring_size(), 6);
}

TEST(AutoSplit, SpreadsGrowingDataOverNewNodes) {
  Scenario s({.partitions = 1, .split_size_bytes = 32 << 10});
  for (int i = 0; i < 3; ++i) s.AddNode();
  for (int i = 0; i < 600; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i, 1000));
  ASSERT_EQ(s.Converge(), absl::OkStatus());

  const v1::DescribeClusterResponse cluster = s.Do(v1::DescribeClusterRequest());
  for (const v1::PartitionStatus& partition : cluster.ring())
    EXPECT_LE(partition.bytes(), 32 << 10);
  const auto [least, most] = std::ranges::minmax(cluster.nodes(), {}, &v1::NodeStatus::bytes);
  EXPECT_LT(most.bytes(), least.bytes() * 12 / 10);
  EXPECT_EQ(s.ScanAll(s.key.table).value().size(), 600);
}

TEST(AutoSplit, GivesAHotKeyAPartitionOfItsOwnAndThenStops) {
  Scenario s({.partitions = 4, .split_size_bytes = 1 << 30});
  SteadyLoad load(s, s.key.table, SteadyLoad::Kind::kStrongGet, 1, 1200);
  EXPECT_GT(load.Measure(20s), 1150);
  const auto& ring = s.catalog().cluster().ring();
  EXPECT_EQ(ring.size(), 6);
  EXPECT_EQ(std::ranges::count_if(
                ring, [](const auto& each) { return each.first_token() == each.last_token(); }),
            1);
}

TEST(Scan, AsksManyPartitionsAtOnce) {
  Scenario s({.partitions = 256});
  for (int i = 0; i < 120; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i));
  const Instant began = s.world().now();
  s.Do(Get(s.key));
  const Duration one_read = s.world().now() - began;
  const router::PageResponse all = s.Do(router::ScanRequest{.table_name = s.key.table});
  EXPECT_LT(s.world().now() - began, 40 * one_read);

  EXPECT_EQ(all.scanned_count, 120);
  EXPECT_EQ(all.consumed.units, 0.5 * std::ceil(static_cast<double>(all.consumed.bytes) / 1024));
  // Pages of 50, which end inside what is read at once.
  const std::vector<item::Item> paged = s.ScanAll(s.key.table).value();
  EXPECT_TRUE(std::ranges::equal(all.items, paged, {}, &item::EncodedItem::Decode));
}

}  // namespace
}  // namespace roundel::sim
