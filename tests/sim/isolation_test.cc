// Scenarios in which one request, table or node could hold up the others.
#include "item/expression_codec.h"
#include "node/store/keys.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

constexpr int kLargeBytes = 300'000;

router::ScanRequest FilteredScan(const std::string& table) {
  router::ScanRequest scan{.table_name = table};
  scan.options.filter_expression = "size(padding) > v";
  return scan;
}

// Counts the requests of a kind that reach any node.
std::shared_ptr<int> CountRequests(Scenario& s, wire::Request::KindCase kind) {
  auto count = std::make_shared<int>();
  EditRequests(s, [count, kind](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.kind_case() == kind) ++*count;
  });
  return count;
}

TEST(Bulk, OnlyWhatTakesLongLeavesTheLoop) {
  Scenario s;
  s.Increment();
  EXPECT_EQ(s.Do(FilteredScan(s.key.table)).count, 0);
  s.Do(Put(s.key, 1, kLargeBytes));
  EXPECT_EQ(s.Read(), 1);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 0);
  EXPECT_EQ(s.Increment(), 2);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 1);
  EXPECT_EQ(s.Do(FilteredScan(s.key.table)).count, 1);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 2);
}

TEST(Bulk, ALongReadIsSentOnceAndHoldsUpNeitherRaftNorOtherReads) {
  Scenario s;
  s.Do(Put(s.key, 1, kLargeBytes));
  s.Leader().process().set_bulk_delay(4s, 4s);
  const auto reads = CountRequests(s, wire::Request::kReadRange);
  const uint64_t elections = s.Metric("roundel_elections_total");
  auto scan = s.routers()[0].Send(FilteredScan(s.key.table));
  scan.Start();
  for (int i = 0; i < 10; ++i, s.Wait(200ms)) EXPECT_TRUE(s.Execute(Get(s.key), 0, 50ms).ok());
  EXPECT_EQ(s.Await(std::move(scan)).value().count, 1);
  EXPECT_EQ(*reads, 1);
  EXPECT_EQ(s.Metric("roundel_elections_total"), elections);
}

TEST(Bulk, ReadsStopAtTheirDeadline) {
  Scenario s;
  for (int i = 0; i < 3; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i, kLargeBytes));
  s.Leader().process().set_bulk_delay(500ms, 500ms);
  for (int i = 0; i < 20; ++i) s.Spawn(s.routers()[0].Send(FilteredScan(s.key.table), 300ms));
  s.Wait(1min);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 2);
}

TEST(Bulk, AReadThatIsAbandonedIsCancelledInTheNode) {
  Scenario s;
  for (int i = 0; i < 3; ++i) s.Do(Put({s.key.table, std::to_string(i)}, i, kLargeBytes));
  s.Leader().process().set_bulk_delay(500ms, 500ms);
  wire::Request read;
  const auto catalog = s.Await(s.proxy().ConfirmedCatalog(s.loop().Now() + 5s)).value();
  read.mutable_read_range()->set_table(catalog->FindTable(s.key.table)->id().value);
  read.mutable_read_range()->set_projection(item::EncodeProjection({{{"v"}}}));
  const std::atomic<bool> abandoned = true;
  EXPECT_FALSE(s.Await(s.proxy().Call({}, read, s.loop().Now() + 10s, &abandoned)).ok());
  s.Wait(10s);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 1);
}

TEST(Bulk, AWriteIsEvaluatedAgainIfItsItemHasChangedMeanwhile) {
  Scenario s;
  s.Do(Put(s.key, 1, kLargeBytes));
  s.Leader().process().set_bulk_delay(1500ms, 1500ms);
  auto add = s.routers()[0].Send(Add(s.key));
  add.Start();
  s.Wait(100ms);
  s.Do(Put(s.key, 10, kLargeBytes), 1);
  EXPECT_EQ(ValueOf(s.Await(std::move(add)).value().attributes), 11);
  EXPECT_EQ(s.Metric("roundel_bulk_slices_total"), 2);
}

TEST(Transaction, IsLimitedOverAllItsPartitionsTogether) {
  Scenario s({.partitions = 16});
  router::TransactWriteItemsRequest request;
  for (int i = 0; i < 16; ++i) {
    const Key key{s.key.table, std::to_string(i)};
    s.Do(Put(key, i, kLargeBytes));
    request.writes.push_back({.kind = router::TransactWrite::Kind::kUpdate,
                              .table_name = key.table,
                              .item = key.AsItem(),
                              .update_expression = "REMOVE v"});
  }
  EXPECT_THAT(s.Execute(request).status().ToString(), testing::HasSubstr("larger than 4 MB"));
  request.writes.resize(13);
  s.Do(request);
}

// Each transaction writes five of ten items, so nearly any two conflict.
Task<> Contend(Scenario& s, RouterHost& router, Instant until, int& commits) {
  while (s.world().now() < until) {
    std::set<int> items;
    while (items.size() < 5) items.insert(s.world().Below(10));
    router::TransactWriteItemsRequest request;
    for (const int item : items) {
      request.writes.push_back(
          {.table_name = s.key.table, .item = Key{"", std::to_string(item)}.AsItem()});
    }
    const auto result = co_await router.Send(std::move(request));
    if (result.ok()) ++commits;
  }
}

int CommitsOf(int clients, int routers) {
  Scenario s({.routers = routers, .partitions = 8, .clocks_agree = true});
  int commits = 0;
  TaskScope tasks;
  for (int i = 0; i < clients; ++i) {
    tasks.Spawn(Contend(s, s.routers()[i % routers], s.world().now() + 3s, commits));
  }
  EXPECT_TRUE(s.world().RunUntil([&] { return tasks.running() == 0; }));
  return commits;
}

TEST(Contention, ManyClientsCommitAsMuchAsOne) {
  const int alone = CommitsOf(1, 1);
  EXPECT_GE(CommitsOf(64, 1), alone);
  EXPECT_GE(CommitsOf(64, 3), alone);
}

TEST(SlowNode, LeadsNothingUntilItIsPromptAgain) {
  Scenario s({.partitions = 6});
  s.Wait(5s);
  NodeHost& slow = s.LeaderOf(cluster::kCatalogGroup);
  const auto health = [&] {
    const auto all = s.Do(v1::DescribeClusterRequest());
    return *std::ranges::find(all.nodes(), slow.address(), &v1::NodeStatus::address);
  };
  slow.process().Pause(600ms);
  s.Wait(5s);
  EXPECT_FALSE(health().slow());
  for (int i = 0; i < 100; ++i, s.Wait(100ms)) slow.process().Pause(90ms);
  EXPECT_TRUE(health().slow());
  EXPECT_EQ(health().leaders(), 0);
  s.Wait(45s);
  EXPECT_FALSE(health().slow());
  EXPECT_EQ(health().leaders(), 2);
}

TEST(DeleteTable, DeletesByRangeOnlyWhereThereAreManyRows) {
  Scenario s({.partitions = 8});
  int ranges = 0;
  s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    for (const wire::RaftMessage& message : frame.raft()) {
      for (const wire::Entry& entry : message.entries()) {
        store::Batch::ForEach(entry.changes(), [&](const store::Batch::Change& change) {
          if (change.kind == store::Batch::Kind::kDeleteRange) ++ranges;
        });
      }
    }
  });
  for (const int items : {0, 20, 1000}) {
    s.Do(Create("dropped"));
    for (int i = 0; i < items; ++i) s.Do(Put({"dropped", std::to_string(i)}, i));
    s.Do(DeleteTable("dropped"));
    s.Wait(3s);
    EXPECT_EQ(ranges > 0, items == 1000);
    EXPECT_TRUE(RowsIn(s.Leader().disk(), store::Whole(store::Keyspace::kItem)).empty());
  }
}

}  // namespace
}  // namespace roundel::sim
