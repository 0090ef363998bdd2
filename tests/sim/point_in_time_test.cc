// Scenarios of point-in-time recovery: restores, rewinds, and the history that they rest on.
#include "node/replica/clocks.h"
#include "node/store/keys.h"
#include "tests/sim/consumer.h"
#include "tests/sim/indexes.h"
#include "tests/sim/scenario.h"
#include "tests/sim/undo.h"

namespace roundel::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

Shape WithAgreeingClocks(Shape shape) {
  shape.clocks_agree = true;
  return shape;
}

class Protected : public Scenario {
 public:
  explicit Protected(Shape shape = {.partitions = 2}, Duration period = 1h)
      : Scenario(WithAgreeingClocks(std::move(shape))) {
    Wait(2s);
    Do(SetRecovery(key.table, period));
  }

  // A time that is clear of all writes, whatever the clocks' skew.
  Stamp Pause() {
    Wait(1s);
    const Stamp time = UnixMicros(loop().WallClock());
    Wait(1s);
    return time;
  }
  Key Nth(int n) const { return {key.table, std::to_string(n)}; }
  const cluster::Table& table() const { return *catalog().FindTable(key.table); }
  void Settle() {
    Wait(1s);
    ASSERT_TRUE(world().RunUntil([&] { return catalog().changing_tables().empty(); }, 1min));
  }
  std::vector<Value> Values(const std::string& name) {
    Settle();
    std::vector<Value> values;
    for (const auto items = ScanAll(name); const item::Item& item : *items) {
      values.push_back(ValueOf(item));
    }
    return values;
  }
  std::vector<Value> ValuesAt(std::optional<Stamp> time) {
    const std::string name = fmt::format("copy{}", ++copies_);
    Do(RestoreTo(key.table, name, time));
    return Values(name);
  }
  router::RewindTablesRequest RewindTo(Stamp time) const { return {{key.table}, time}; }
  void Split(uint64_t partition) {
    v1::SplitPartitionRequest request;
    request.set_partition(partition);
    ASSERT_TRUE(Do(request).finished());
  }
  // Undo rows and the rows of time indexes, on the first node.
  size_t HistoryRows(TableId history) {
    size_t rows = RowsIn(nodes()[0].disk(), store::Prefixed(store::ItemKey(history, {}))).size();
    for (const wire::Partition& partition : catalog().cluster().ring()) {
      const std::string index = store::TimeIndexPrefix({partition.id()}, history);
      rows += RowsIn(nodes()[0].disk(), store::Prefixed(index)).size();
    }
    return rows;
  }
  template <typename Request>
  std::string_view ErrorOf(Request request) {
    return router::DescribeError(Execute(std::move(request)).status()).name;
  }

 private:
  int copies_ = 0;
};

TEST(Timeline, AllowsOnlyWhatWasHeldNearTheTime) {
  Timeline timeline;
  timeline.Begin({1}, 100).ended = 110;
  timeline.Begin({2}, 200).ended = 210;
  timeline.Begin({3}, 300).rejected = true;
  timeline.Begin({4}, 400);
  EXPECT_THAT(timeline.At(50, 10), ElementsAre(Value()));
  EXPECT_THAT(timeline.At(150, 10), ElementsAre(1));
  EXPECT_THAT(timeline.At(195, 10), ElementsAre(1, 2));
  EXPECT_THAT(timeline.At(350, 10), ElementsAre(2));
  EXPECT_THAT(timeline.At(900, 10), ElementsAre(2, 4));
}

TEST(PointInTime, RestoresEachItemOfAHotKeysNeighbours) {
  Protected s({.partitions = 1});
  for (int n = 0; n < 3; ++n) s.Do(Put({s.key.table, "p", n}, n));
  for (int value = 10; value <= 40; ++value) s.Do(Put({s.key.table, "p", 1}, value));
  const Stamp time = s.Pause();
  for (int value = 41; value <= 70; ++value) s.Do(Put({s.key.table, "p", 1}, value));
  s.Do(Delete({s.key.table, "p", 2}));
  s.Do(Put({s.key.table, "p", 3}, 3));
  EXPECT_THAT(s.ValuesAt(time), ElementsAre(0, 40, 2));
  EXPECT_THAT(s.ValuesAt(std::nullopt), ElementsAre(0, 70, 3));
}

TEST(PointInTime, ARestoreWaitsForAnOlderTransaction) {
  Protected s;
  Key other = s.key;
  while (&s.layout().PartitionOf(other.token()) == &s.layout().PartitionOf(s.key.token())) {
    other.partition += '+';
  }
  s.Do(Put(s.key, 10));
  s.Do(Put(other, 10));
  EditRequests(s, [&](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_resolve() && request.partition() == s.partition().value) request.Clear();
  });
  EXPECT_FALSE(s.Execute(Transfer(s.key, other, 3), 0, 500ms).ok());
  s.Do(RestoreTo(s.key.table, "copy", s.Pause()));
  s.Wait(3s);
  EXPECT_TRUE(s.catalog().FindTable("copy")->restoring());
  s.RemoveTap();
  EXPECT_THAT(s.Values("copy"), UnorderedElementsAre(7, 13));
}

TEST(PointInTime, ARestoreWaitsForAFlushAndUsersDoNot) {
  Protected s({.partitions = 1});
  s.Do(Put(s.key, 1));
  s.Leader().disk().set_flushing(true);
  s.Do(RestoreTo(s.key.table, "copy", s.Pause()));
  s.Do(Put(s.key, 2));
  s.Wait(3s);
  EXPECT_TRUE(s.catalog().FindTable("copy")->restoring());
  s.Leader().disk().set_flushing(false);
  EXPECT_THAT(s.Values("copy"), ElementsAre(1));
}

TEST(PointInTime, HistoryOutlastsItsPeriodUnderARestoreAndThenGoes) {
  Protected s({.partitions = 2}, 5s);
  for (int n = 0; n < 20; ++n) s.Do(Put(s.Nth(n), 1));
  const Stamp time = s.Pause();
  for (int n = 0; n < 20; ++n) s.Do(Put(s.Nth(n), 2));
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_node_report()) request.mutable_node_report()->clear_leaders();
  });
  s.Do(RestoreTo(s.key.table, "copy", time));
  s.Wait(20s);
  EXPECT_EQ(s.HistoryRows(s.table().history()), 2 * 20);
  EXPECT_EQ(s.ErrorOf(RestoreTo(s.key.table, "late", time)), "InvalidRestoreTimeException");
  EXPECT_EQ(s.ErrorOf(SetRecovery(s.key.table, 0s)), "ResourceInUseException");
  s.RemoveTap();
  EXPECT_EQ(s.Values("copy"), std::vector<Value>(20, 1));
  s.Wait(5s);
  EXPECT_EQ(s.HistoryRows(s.table().history()), 0);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(PointInTime, BothHalvesOfASplitRewindAndTrim) {
  Protected s({.partitions = 1}, 30s);
  for (int n = 0; n < 40; ++n) s.Do(Put(s.Nth(n), 1));
  const Stamp time = s.Pause();
  for (int n = 0; n < 60; ++n) s.Do(Put(s.Nth(n), 2));
  s.Split(1);
  s.Split(2);
  const auto preview = s.Do(router::PreviewRewindRequest{s.key.table, time});
  EXPECT_EQ(preview.changed(), 40);
  EXPECT_EQ(preview.deleted(), 20);
  s.Do(s.RewindTo(time));
  EXPECT_EQ(s.Values(s.key.table), std::vector<Value>(40, 1));
  s.Wait(40s);
  EXPECT_EQ(s.HistoryRows(s.table().history()), 0);
  EXPECT_EQ(s.Converge(), absl::OkStatus());
}

TEST(PointInTime, AReadingThatWasHeldUpBackdatesNoWrite) {
  World world(1, /*clocks_agree=*/true);
  Process process(world, "node", 1);
  Loop& loop = process.loop();
  wire::Partition group;
  for (const uint64_t node : {1, 2, 3}) group.add_replicas()->set_node(node);
  node::Clocks clocks({1}, loop);
  // How far the history's time is behind, after word from the only other node that is up.
  const auto lag_after = [&](Duration behind) {
    clocks.Hear({2}, loop.WallClock() - behind, loop.Now());
    return loop.WallClock() - clocks.HistoryTime(group).value();
  };
  EXPECT_EQ(lag_after(0s), 0s);
  world.RunFor(3s);
  EXPECT_EQ(lag_after(2s), 0s);
  EXPECT_EQ(lag_after(1s), 0s);
  world.RunFor(1s);
  EXPECT_EQ(lag_after(0s), 0s);

  EXPECT_EQ(lag_after(2s), 0s);
  world.RunFor(1s);
  EXPECT_EQ(lag_after(2s), 1900ms) << "its clock has been set back";
  EXPECT_EQ(lag_after(1h), 1h - 100ms) << "no message is held up for so long";
}

TEST(PointInTime, OneWrongClockNeitherDragsStampsNorDropsHistory) {
  for (const Duration error : {Duration(1000h), Duration(-1000h)}) {
    for (int wrong = 0; wrong < 3; ++wrong) {
      Protected s;
      s.Do(Put(s.key, 1));
      const Stamp first = s.Pause();
      s.nodes()[wrong].process().SetClockError(error);
      s.Wait(5s);
      s.Do(Put(s.key, 2));
      s.Do(SetRecovery(s.key.table, 30min));
      const Stamp second = s.Pause();
      s.Do(Put(s.key, 3));
      EXPECT_THAT(s.ValuesAt(first), ElementsAre(1));
      EXPECT_THAT(s.ValuesAt(second), ElementsAre(2));
    }
  }
}

TEST(PointInTime, ADeletedTableIsKeptForItsPeriodButServesNobody) {
  Protected s({.partitions = 2}, 60s);
  const TableId id = s.table().id();
  const TableId history = s.table().history();
  s.Do(Put(s.key, 1), 1);
  const Stamp time = s.Pause();
  s.Do(Put(s.key, 2));
  s.Do(DeleteTable(s.key.table));
  EXPECT_THAT(s.ValuesAt(std::nullopt), ElementsAre(2));

  wire::Request stale;
  stale.mutable_read_range()->set_table(id.value);
  const auto reply = s.Await(s.proxy().Call(s.key.token(), stale, s.loop().Now() + 1s));
  EXPECT_EQ(reply->outcome(), wire::NO_SUCH_TABLE);

  s.Do(Create(s.key.table));
  EXPECT_THAT(s.ValuesAt(time), ElementsAre(1));
  EXPECT_EQ(s.ErrorOf(RestoreTo(s.key.table, "latest", std::nullopt)),
            "PointInTimeRecoveryUnavailableException");
  s.Wait(70s);
  EXPECT_EQ(s.catalog().FindTable(id), nullptr);
  EXPECT_EQ(s.HistoryRows(history), 0);
  EXPECT_TRUE(RowsIn(s.nodes()[0].disk(), store::Prefixed(store::ItemKey(id, {}))).empty());
}

TEST(PointInTime, ATableIsDeletedWhileItIsBeingRestored) {
  Protected s;
  s.Do(Put(s.key, 1));
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_node_report()) request.mutable_node_report()->clear_leaders();
  });
  s.Do(RestoreTo(s.key.table, "copy", s.Pause()));
  s.Do(DeleteTable(s.key.table));
  s.RemoveTap();
  EXPECT_THAT(s.Values("copy"), ElementsAre(1));
  EXPECT_EQ(s.catalog().FindTable(s.key.table), nullptr);
}

TEST(PointInTime, TurningItOffDropsTheHistoryAndOnStartsAfresh) {
  Protected s;
  const TableId history = s.table().history();
  s.Do(Put(s.key, 1));
  const Stamp time = s.Pause();
  s.Do(SetRecovery(s.key.table, 0s));
  s.Do(Put(s.key, 2));
  s.Settle();
  EXPECT_EQ(s.HistoryRows(history), 0);
  s.Do(SetRecovery(s.key.table, 1h));
  EXPECT_EQ(s.ErrorOf(s.RewindTo(time)), "InvalidRestoreTimeException");
}

TEST(PointInTime, ARestoreOrARewindThatIsRetriedTakesEffectOnce) {
  Protected s;
  s.Do(Put(s.key, 1));
  router::RewindTablesRequest rewind = s.RewindTo(s.Pause());
  auto restore = RestoreTo(s.key.table, "copy", std::nullopt);
  rewind.request_id = "rewind";
  restore.request_id = "restore";
  for (int attempt = 0; attempt < 2; ++attempt) {
    s.Do(Put(s.key, 2 + attempt));
    s.Pause();
    s.Do(restore);
    s.Do(rewind);
  }
  EXPECT_THAT(s.Values("copy"), ElementsAre(2));
  EXPECT_EQ(s.Read(), 3);
}

TEST(PointInTime, NeedsTheUpgradeToBeFinished) {
  Scenario s({.partitions = 1, .level = 1});
  EXPECT_THAT(s.Execute(SetRecovery(s.key.table, 1h)).status().ToString(),
              HasSubstr("roundel upgrade finish"));
}

TEST(Rewind, IsOneInstantThatIndexesAndStreamsFollowAndCanBeRewound) {
  Protected s({.partitions = 1});
  s.Do(EnableStream(s.key.table));
  s.Do(AddIndex(s.key.table, GlobalIndex("by_p", StringKey("p"))));
  Consumer consumer(s, {s.key.table});
  const Stamp time = s.Pause();
  // More than one entry can have stream records for.
  constexpr int kItems = 1200;
  for (int n = 0; n < kItems; ++n) s.Spawn(s.routers()[0].Send(Put(s.Nth(n), 2)));
  s.Wait(5s);
  s.Do(s.RewindTo(time));
  EXPECT_THAT(s.Values(s.key.table), ElementsAre());
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());

  const Stamp instant = s.table().entry.recovery().rewound_at();
  EXPECT_THAT(s.ValuesAt(instant), ElementsAre());
  s.Do(s.RewindTo(instant - 1));
  EXPECT_EQ(s.Values(s.key.table), std::vector<Value>(kItems, 2));
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
  EXPECT_EQ(consumer.CheckReplay(), absl::OkStatus());
  EXPECT_EQ(consumer.records().size(), 3 * kItems);
}

TEST(Rewind, HoldsOffOnlyItsKeyAndOutlivesItsRouterAndEveryNode) {
  Protected s;
  for (int n = 0; n < 2; ++n) s.Do(Put(s.Nth(n), 1));
  router::RewindTablesRequest rewind = s.RewindTo(s.Pause());
  rewind.partition_key = item::Value(s.Nth(0).partition);
  for (int n = 0; n < 2; ++n) s.Do(Put(s.Nth(n), 2));
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_node_report()) request.mutable_node_report()->clear_leaders();
  });
  EXPECT_TRUE(s.Do(rewind).front().entry.has_rewind());
  EXPECT_THAT(s.Execute(Put(s.Nth(0), 3)).status().ToString(), HasSubstr("is being rewound"));
  s.Do(Put(s.Nth(1), 3));
  EXPECT_EQ(s.ErrorOf(DeleteTable(s.key.table)), "ResourceInUseException");

  s.routers()[0].Kill();
  for (NodeHost& node : s.nodes()) node.CutPower();
  s.RemoveTap();
  s.Heal();
  EXPECT_THAT(s.Values(s.key.table), UnorderedElementsAre(1, 3));
}

}  // namespace
}  // namespace roundel::sim
