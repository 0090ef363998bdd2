// Scenarios of items with a time to live.
#include "tests/sim/indexes.h"
#include "tests/sim/streamed.h"
#include "tests/sim/transfers.h"

namespace roundel::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

constexpr int64_t kSecondsPerDay = 86400;

router::PutItemRequest Until(router::PutItemRequest put, int64_t unix_seconds) {
  put.item.Put(kExpiresAt, item::Number(unix_seconds));
  return put;
}

// With the disks stalled, whichever comes first is still in the log when the other is judged.
TEST(Expiry, SparesAnItemThatIsExtendedJustBeforeOrInFlight) {
  for (const bool stalled : {false, true}) {
    for (const Duration offset : {-200ms, -5ms, 100ms}) {
      SCOPED_TRACE(fmt::format("extended at {} s, stalled: {}", Seconds(offset), stalled));
      Streamed s;
      s.Expire(true);
      const int64_t due = UnixSeconds(s) + 2;
      s.Do(Until(Put(s.key, 1), due));
      s.WaitUntil(due, -200ms);
      for (NodeHost& node : s.nodes()) node.disk().set_stalled(stalled);
      s.Wait(offset + 200ms);
      auto call = s.Begin(Until(Swap(s.key, 1, 2), due + kSecondsPerDay));
      s.Wait(400ms);
      s.Heal();
      const absl::Status extended = s.Await(std::move(call)).status();
      s.Wait(1s);
      EXPECT_TRUE(offset < 0s ? extended.ok() : ConditionFailed(extended)) << extended;
      EXPECT_THAT(s.Story(), ElementsAre("1", offset < 0s ? "2" : "expired"));
    }
  }
}

void ExpectExpiryToAwaitATransaction(bool commits, bool failover) {
  SCOPED_TRACE(fmt::format("commits: {}, failover: {}", commits, failover));
  Streamed s;
  s.Expire(true);
  const int64_t due = UnixSeconds(s) + 2;
  s.Do(Until(Put(s.key, 1), due));
  std::optional<wire::Request> commit;
  s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    EraseIf(*frame.mutable_requests(), [&](const wire::Request& request) {
      if (request.decide().commit()) commit = request;
      return request.has_decide();
    });
  });
  const item::Item extended = Until(Put(s.key, 2), due + kSecondsPerDay).item;
  auto call = s.Begin(router::TransactWriteItemsRequest{
      .writes = {{router::TransactWrite::Kind::kPut, s.key.table, extended}}});
  EXPECT_TRUE(s.world().RunUntil([&] { return commit.has_value(); }));
  s.routers()[0].Kill();
  EXPECT_TRUE(OutcomeUnknown(s.Await(std::move(call)).status()));
  s.routers()[0].Start();
  if (failover) s.Replica(0).CutPower();
  s.Wait(kLongestExpiry);
  EXPECT_EQ(s.Read(), 1);

  const std::string leader = s.Leader().address();
  s.RemoveTap();
  if (commits) {
    const auto reply = s.Await(s.proxy().CallNode(leader, commit.value(), s.loop().Now() + 5s));
    EXPECT_EQ(reply.value().decision().kind(), wire::Decision::COMMITTED);
  }
  s.Wait(kLongestLock);
  EXPECT_THAT(s.Story(), ElementsAre("1", commits ? "2" : "expired"));
}

TEST(Expiry, WaitsForAPreparedTransactionThatWouldExtendTheItem) {
  for (const bool commits : {true, false}) {
    for (const bool failover : {false, true}) ExpectExpiryToAwaitATransaction(commits, failover);
  }
}

TEST(Expiry, ComesWithinFiveSecondsEvenAfterAFailover) {
  for (const bool failover : {false, true}) {
    Streamed s;
    s.Expire(true);
    const int64_t due = UnixSeconds(s) + 3;
    s.Do(Until(Put(s.key, 1), due));
    s.WaitUntil(due, -10ms);
    EXPECT_EQ(s.Read(), 1);
    if (failover) s.Replica(0).CutPower();
    s.Wait(kLongestExpiry);
    EXPECT_EQ(s.Read(), std::nullopt);
    EXPECT_THAT(s.Story(), ElementsAre("1", "expired"));
  }
}

TEST(Expiry, LooksAtAnIdleTableOnceASecond) {
  Streamed s;
  s.Expire(true);
  s.Wait(2s);
  const uint64_t before = s.Metric("roundel_expiry_checks_total");
  s.Wait(20s);
  EXPECT_THAT(s.Metric("roundel_expiry_checks_total") - before,
              testing::AllOf(testing::Ge(19U), testing::Le(22U)));
}

TEST(Expiry, CoversTheItemsThatAreThereWheneverItIsTurnedOn) {
  Streamed s;
  const int64_t start = UnixSeconds(s);
  // More than one step takes, of the backfill or of expiry.
  for (int i = 0; i < 300; ++i) s.Do(Until(Put(s.KeyNumber(i), 0), start - i));
  s.Do(Until(Put(s.KeyNumber(1), 1), start + 10));
  s.Do(Until(Put(s.KeyNumber(2), 2), start + 10));
  s.Do(Until(Put(s.KeyNumber(3), 3), start + kSecondsPerDay));
  s.Expire(true);
  s.Wait(kLongestExpiry);
  EXPECT_THAT(s.Values(), ElementsAre(1, 2, 3));

  s.Expire(false);
  s.Wait(1s);
  const TableId table = s.Catalog()->FindTable(s.key.table)->id();
  EXPECT_EQ(s.CountRows([&](PartitionId group) { return store::TablePrefix(group, table) + 'e'; }),
            0);
  s.Do(Until(Put(s.KeyNumber(2), 2), start + kSecondsPerDay));
  s.Do(Until(Put(s.KeyNumber(3), 3), start));
  s.WaitUntil(start + 10, 1s);
  EXPECT_THAT(s.Values(), ElementsAre(1, 2, 3));

  for (const bool enabled : {true, false, true}) s.Expire(enabled);
  s.Wait(kLongestExpiry);
  EXPECT_THAT(s.Values(), ElementsAre(2));
  EXPECT_EQ(s.consumer.CheckReplay(), absl::OkStatus());
}

TEST(Expiry, IgnoresWhatIsNotANumberOrIsOverFiveYearsOld) {
  Streamed s;
  const int64_t now = UnixSeconds(s);
  const int64_t five_years_ago = now - 1826 * kSecondsPerDay;
  const auto put_at = [&](int number, const item::Value& time) {
    router::PutItemRequest put = Put(s.KeyNumber(number), number);
    put.item.Put(kExpiresAt, time);
    s.Do(put);
  };
  const std::vector<item::Value> ignored{std::to_string(now),
                                         true,
                                         item::Null(),
                                         item::Number(five_years_ago - kSecondsPerDay),
                                         item::Number(0),
                                         item::Number(-now),
                                         item::Number(now * 1000),
                                         item::Number::Parse("1E125").value()};
  // Once for the backfill to find, and once for writes to bring.
  int number = 0;
  for (const bool enabled : {false, true}) {
    if (enabled) s.Expire(true);
    for (const item::Value& time : ignored) put_at(++number, time);
    put_at(-number, item::Number(five_years_ago + kSecondsPerDay));
    put_at(-number - 1, item::Number::Parse(fmt::format("{}.5", now - 1)).value());
  }
  s.Wait(kLongestExpiry);
  EXPECT_THAT(s.Values(), ::testing::AllOf(SizeIs(number), ::testing::Each(::testing::Gt(0))));
}

TEST(Expiry, UpdatesIndexesAndCostsNoCapacity) {
  Streamed s(/*partitions=*/3);
  s.Do(AddIndex(s.key.table, GlobalIndex("by_time", NumberKey(kExpiresAt))));
  ASSERT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
  s.Expire(true);
  const int64_t due = UnixSeconds(s) + 4;
  for (int i = 0; i < 20; ++i) s.Do(Until(Put(s.KeyNumber(i), i), due + (i % 2) * kSecondsPerDay));
  s.Wait(1s);
  ASSERT_THAT(s.ScanAll(s.key.table, "by_time").value(), SizeIs(20));
  const uint64_t units = s.Metric("roundel_consumed_units_total");
  ASSERT_GE(units, 2 * 20);

  s.WaitUntil(due, kLongestExpiry);
  EXPECT_EQ(s.consumer.CatchUp(), absl::OkStatus());
  EXPECT_EQ(s.Metric("roundel_consumed_units_total"), units);
  EXPECT_THAT(s.ScanAll(s.key.table, "by_time").value(), SizeIs(10));
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
}

}  // namespace
}  // namespace roundel::sim
