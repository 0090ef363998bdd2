// Scenarios in which reads of items would keep a node's loop waiting for its disk.
#include "node/store/keys.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

uint64_t Prefetches(Scenario& s) { return s.Metric("roundel_prefetches_total"); }

TEST(SlowDisk, AFastOneIsReadOnTheLoop) {
  Scenario s;
  s.Increment();
  EXPECT_EQ(s.Read(), 1);
  EXPECT_EQ(Prefetches(s), 0);
}

TEST(SlowDisk, NoKindOfRequestMakesTheLoopWait) {
  Scenario s;
  const Key other{s.key.table, "other"};
  s.Do(AddIndex(s.key.table, GlobalIndex("by_p", StringKey("p"))));
  s.Wait(10s);
  s.Leader().disk().set_slow_reads(true);
  const auto cold = [&s](auto request) {
    const uint64_t before = Prefetches(s);
    auto response = s.Do(std::move(request));
    EXPECT_GT(Prefetches(s), before);
    s.Wait(2s);
    return response;
  };
  cold(Put(s.key, 7));
  EXPECT_EQ(ValueOf(cold(Add(s.key)).attributes), 8);
  EXPECT_EQ(ValueOf(cold(Get(s.key)).item), 8);
  EXPECT_EQ(cold(Query(s.key)).count, 1);
  EXPECT_EQ(cold(router::ScanRequest{.table_name = s.key.table}).count, 1);
  cold(GetAll({s.key}));
  cold(router::TransactWriteItemsRequest{.writes = {Credit(other, 1), Credit(s.key, 1)}});
  cold(Delete(s.key));
  EXPECT_EQ(s.Leader().disk().waits(), 0);

  std::ignore = s.Leader().disk().Get(store::ItemKey({1}, "not prefetched"));
  EXPECT_EQ(s.Leader().disk().waits(), 1);
}

TEST(SlowDisk, ACachedItemIsServedWhileOthersWait) {
  Scenario s;
  s.Increment();
  s.Leader().disk().set_slow_reads(true);
  s.Read();
  auto cold = s.Begin(Get({s.key.table, "cold"}));
  const Instant began = s.world().now();
  EXPECT_EQ(s.Read(), 1);
  EXPECT_LT(s.world().now() - began, 10ms);
  EXPECT_TRUE(s.Await(std::move(cold)).ok());
  EXPECT_GE(s.world().now() - began, 10ms);
}

TEST(SlowDisk, AWriteThatWaitsThroughAChangeOfLeaderAppliesOnce) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    Scenario s({.partitions = 1}, seed);
    s.Leader().disk().set_slow_reads(true);
    auto write = s.Begin(Add(s.key));
    s.Wait(5ms);
    s.Leader().Drain([] {});
    EXPECT_EQ(ValueOf(s.Await(std::move(write)).value().attributes), 1);
    s.Wait(1s);
    EXPECT_EQ(s.Read(), 1);
  }
}

TEST(SlowDisk, ThrottledReadsDoNotReachIt) {
  Scenario s({.partitions = 1, .burst_seconds = 1});
  s.Do(CreateProvisioned("metered", 1));
  s.Do(Put({"metered", "large"}, 1, 100'000));
  s.Do(Get({"metered", "large"}));
  s.Leader().disk().set_slow_reads(true);
  for (int i = 0; i < 10; ++i) {
    EXPECT_TRUE(absl::IsResourceExhausted(s.Execute(Get({"metered", "small", i})).status()));
  }
  EXPECT_EQ(Prefetches(s), 0);
}

TEST(SlowDisk, ARequestForManyItemsHasFewReadsUnderWay) {
  Scenario s;
  s.Leader().disk().set_slow_reads(true);
  std::vector<Key> keys(40, s.key);
  for (int i = 0; i < 40; ++i) keys[i].sort = i;
  auto read = s.Begin(GetAll(keys));
  s.Wait(9ms);
  EXPECT_EQ(Prefetches(s), 16);
  EXPECT_EQ(s.Await(std::move(read)).status(), absl::OkStatus());
  EXPECT_GE(Prefetches(s), 40);
}

TEST(SlowDisk, ItsQueueIsBoundedAndTheRestAreTriedAgain) {
  Scenario s({.routers = 3, .partitions = 1});
  s.Leader().disk().set_slow_reads(true);
  int overloaded = 0;
  s.LoseReplies([&](const Network::Hop& /*hop*/, const wire::Reply& reply) {
    if (reply.outcome() == wire::OVERLOADED) {
      ++overloaded;
      EXPECT_NE(reply.leader(), 0);
    }
    return false;
  });
  std::vector<Task<ResultOf<router::GetItemRequest>>> gets;
  gets.reserve(600);
  for (int i = 0; i < 600; ++i) gets.push_back(s.Begin(Get({s.key.table, "key", i}), i % 3));
  s.Wait(9ms);
  EXPECT_EQ(Prefetches(s), 512);
  EXPECT_GT(overloaded, 0);
  for (auto& get : gets) EXPECT_EQ(s.Await(std::move(get)).status(), absl::OkStatus());
}

}  // namespace
}  // namespace roundel::sim
