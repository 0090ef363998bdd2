// Scenarios of streams and of expiry.
#include "tests/sim/changes.h"

#include "node/store/keys.h"
#include "tests/sim/indexes.h"
#include "tests/sim/scenario.h"
#include "tests/sim/transfers.h"

namespace roundel::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::IsEmpty;
using ::testing::SizeIs;

using IteratorType = router::GetShardIteratorRequest::Type;

constexpr int64_t kSecondsPerDay = 86400;

// The table has a stream with both images, which `consumer` is ready to read.
class Streamed : public Scenario {
 public:
  explicit Streamed(int partitions = 1, uint64_t log_retention_bytes = Shape().log_retention_bytes)
      : Scenario({.partitions = partitions,
                  .log_retention_bytes = log_retention_bytes,
                  .clocks_agree = true}),
        consumer(*this, EnableStream()),
        stream_id{Catalog()->FindTable(key.table)->open_stream()->id()} {}

  cluster::CatalogPtr Catalog() {
    return Await(client().ConfirmedCatalog(loop().Now() + 5s)).value();
  }
  void SetRetention(std::chrono::seconds retention) {
    wire::Request request;
    wire::Settings& settings = *request.mutable_catalog_change()->mutable_set_settings();
    settings = layout().settings();
    settings.set_stream_retention_seconds(static_cast<uint32_t>(retention.count()));
    EXPECT_EQ(Await(client().CallCatalog(request, loop().Now() + 5s)).value().outcome(), wire::OK);
  }
  void Expire(bool enabled) { EXPECT_EQ(SetExpiry(*this, key.table, enabled), absl::OkStatus()); }

  Key KeyNumber(int number) const { return {key.table, std::to_string(number)}; }
  // What each record did: "expired", "deleted", or the value that it stored. It checks the replay.
  std::vector<std::string> Story() {
    EXPECT_EQ(consumer.CheckReplay(), absl::OkStatus());
    std::vector<std::string> story;
    for (const router::StreamRecord& record : consumer.records()) {
      const char* removal = record.expired ? "expired" : "deleted";
      story.push_back(record.new_image ? std::to_string(*ValueOf(record.new_image)) : removal);
    }
    return story;
  }
  std::multiset<Value> Values() {
    std::multiset<Value> values;
    const std::vector<item::Item> items = ScanAll(key.table).value();
    for (const item::Item& item : items) values.insert(ValueOf(item));
    return values;
  }
  router::GetRecordsRequest From(IteratorType type, const router::StreamRecord& record) {
    const router::GetShardIteratorRequest request{consumer.stream(), record.shard_id, type,
                                                  record.sequence_number};
    return {Execute(request).value().shard_iterator};
  }
  // Reads as a subscription does, which any replica answers from what it has applied.
  wire::Reply PeekAt(NodeHost& node) {
    wire::Request read;
    read.set_partition(partition().value);
    read.set_eventual(true);
    read.set_follower_may_answer(true);
    read.mutable_read_stream()->set_stream(stream_id.value);
    read.mutable_read_stream()->set_limit(10);
    return Await(client().CallNode(node.address(), read, loop().Now() + 1s)).value();
  }
  // Over all nodes and partitions.
  size_t CountRows(const std::function<std::string(PartitionId)>& prefix) {
    size_t rows = 0;
    for (NodeHost& node : nodes()) {
      for (const wire::Partition& group : layout().cluster().ring()) {
        rows += RowsIn(node.disk(), store::Prefixed(prefix({group.id()}))).size();
      }
    }
    return rows;
  }
  size_t CountStreamRows() {
    return CountRows([&](PartitionId group) { return store::TablePrefix(group, stream_id); });
  }
  // By the clock of the node that leads `key`'s partition.
  void WaitUntil(int64_t unix_seconds, Duration offset) {
    const WallTime now = Leader().process().loop().WallClock();
    Wait(WallTime(std::chrono::seconds(unix_seconds)) + offset - now);
  }

  Consumer consumer;
  const TableId stream_id;

 private:
  router::StreamName EnableStream() {
    Do(router::UpdateTableRequest{.table_name = key.table,
                                  .enable_stream = router::StreamView::kNewAndOldImages});
    return {key.table};
  }
};

router::PutItemRequest Until(router::PutItemRequest put, int64_t unix_seconds) {
  put.item.Put(kExpiresAt, item::Number(unix_seconds));
  return put;
}

std::string VerdictOnPages(const std::function<void(wire::StreamPage&)>& plant) {
  Cluster cluster(1, {.clocks_agree = true});
  Changes workload(cluster);
  cluster.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    for (wire::Reply& reply : *frame.mutable_replies()) {
      if (!reply.stream_page().records().empty()) plant(*reply.mutable_stream_page());
    }
  });
  workload.Start(4);
  cluster.world().RunFor(2s);
  return workload.Finish().ToString();
}

TEST(Simulation, CatchesARecordThatIsLostRepeatedOrReordered) {
  using ::testing::HasSubstr;
  EXPECT_EQ(VerdictOnPages([](wire::StreamPage& /*page*/) {}), "OK");
  EXPECT_THAT(VerdictOnPages([](wire::StreamPage& page) {
                if (page.records_size() > 1) page.mutable_records()->DeleteSubrange(0, 1);
              }),
              HasSubstr("does not follow"));
  EXPECT_THAT(VerdictOnPages([](wire::StreamPage& page) {
                const wire::StreamRecord last = *page.records().rbegin();
                *page.add_records() = last;
              }),
              HasSubstr("out of order"));
  EXPECT_THAT(VerdictOnPages([](wire::StreamPage& page) {
                if (page.records_size() > 2) page.mutable_records()->SwapElements(0, 1);
              }),
              ::testing::AnyOf(HasSubstr("out of order"), HasSubstr("does not follow")));
  EXPECT_THAT(VerdictOnPages([](wire::StreamPage& page) {
                page.clear_records();
                page.clear_more();
              }),
              HasSubstr("differ from the table's"));
}

TEST(Simulation, CatchesAnEarlyExpiry) {
  EXPECT_THAT(VerdictOnPages([](wire::StreamPage& page) {
                for (wire::StreamRecord& record : *page.mutable_records()) {
                  record.set_written_unix_millis(record.written_unix_millis() - 200);
                }
              }),
              ::testing::HasSubstr("expires an item early"));
}

TEST(Stream, KeepsItsRecordsAndIteratorsUnderALeaderThatCaughtUpByASnapshot) {
  Streamed s(/*partitions=*/1, /*log_retention_bytes=*/16 << 10);
  std::vector<std::string> expected;
  const auto write = [&](int times) {
    for (int i = 0; i < times; ++i) {
      s.Do(Put(s.key, std::ssize(expected), 50 << 10));
      expected.push_back(std::to_string(expected.size()));
    }
  };
  s.Replica(2).Kill();
  write(12);
  ASSERT_TRUE(s.Await(s.consumer.Poll(0, s.routers()[0], 3)).value());
  const router::StreamRecord third = s.consumer.records().at(2);
  const router::GetRecordsRequest at_third = s.From(IteratorType::kAtSequenceNumber, third);
  s.Heal();
  ASSERT_EQ(s.Converge(), absl::OkStatus());
  ASSERT_GT(s.Metric("roundel_snapshots_installed_total"), 0);

  // Of the two that are left, only one has the last write and can be elected.
  s.Replica(1).Kill();
  write(1);
  s.Replica(0).CutPower();
  s.Replica(1).Start();
  ASSERT_EQ(&s.Leader(), &s.Replica(2));
  write(2);
  EXPECT_THAT(s.Story(), ElementsAreArray(expected));
  EXPECT_EQ(s.Execute(at_third, 1).value().records.at(0).event_id, third.event_id);
  const auto rest = s.Execute(s.From(IteratorType::kAfterSequenceNumber, third));
  EXPECT_EQ(ValueOf(rest.value().records.at(0).new_image), 3);
}

TEST(Stream, NeverShowsAWriteThatDoesNotCommit) {
  Streamed s;
  s.Do(Put(s.key, 1));
  s.Isolate({s.Replica(0).address(), s.routers()[0].address()});
  auto doomed = s.Begin(Put(s.key, 2), 0, 500ms);
  s.Wait(10ms);
  EXPECT_EQ(s.PeekAt(s.Replica(0)).stream_page().records_size(), 1);
  EXPECT_TRUE(OutcomeUnknown(s.Await(std::move(doomed)).status()));
  EXPECT_FALSE(s.Await(s.consumer.Poll(0, s.routers()[0], 10)).ok());
  s.Do(Put(s.key, 3), 1);
  s.Heal();
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_THAT(s.Story(), ElementsAre("1", "3"));
}

TEST(Stream, IsTrimmedAfterItsRetentionOnEveryReplica) {
  Streamed s;
  s.SetRetention(10s);
  for (const int value : {1, 2, 2}) s.Do(Put(s.key, value));
  s.Wait(8s);
  s.Do(Delete(s.key));
  ASSERT_THAT(s.Story(), ElementsAre("1", "2", "deleted"));
  const router::StreamRecord second = s.consumer.records()[1];
  const router::GetRecordsRequest too_old = s.From(IteratorType::kAtSequenceNumber, second);
  s.Replica(0).CutPower();
  s.Wait(3s);
  s.Heal();
  s.Wait(3s);

  EXPECT_EQ(router::DescribeError(s.Execute(too_old).status()).name, "TrimmedDataAccessException");
  EXPECT_THAT(s.Execute(s.From(IteratorType::kAfterSequenceNumber, second)).value().records,
              SizeIs(1));
  Consumer late(s, s.consumer.stream());
  EXPECT_EQ(late.CatchUp(), absl::OkStatus());
  EXPECT_THAT(late.records(), SizeIs(1));
  EXPECT_EQ(s.CountStreamRows(), 3 * 2) << "a record, and the mark of the trim";
  s.Wait(7s);
  EXPECT_EQ(s.CountStreamRows(), 3);
  EXPECT_EQ(s.consumer.CatchUp(), absl::OkStatus()) << "it has missed nothing";
}

void ExpectToCloseAndThenGo(const std::function<void(Streamed&)>& end) {
  Streamed s(/*partitions=*/3);
  s.SetRetention(10s);
  for (int i = 0; i < 10; ++i) s.Do(Put(s.KeyNumber(i), i));
  EXPECT_EQ(s.consumer.CheckReplay(), absl::OkStatus());
  EXPECT_FALSE(s.consumer.finished());
  s.Do(Delete(s.KeyNumber(0)));
  end(s);
  s.Do(Put(s.key, 1));
  for (NodeHost& node : s.nodes()) node.CutPower();
  s.Heal();
  s.Wait(4s);

  Consumer late(s, s.consumer.stream());
  for (Consumer* consumer : {&s.consumer, &late}) {
    EXPECT_EQ(consumer->CatchUp(), absl::OkStatus());
    EXPECT_THAT(consumer->records(), SizeIs(11));
    EXPECT_TRUE(consumer->finished());
  }
  const router::DescribeStreamRequest describe{s.consumer.stream()};
  const router::DescribeStreamResponse described = s.Execute(describe).value();
  EXPECT_EQ(described.stream.status, router::StreamStatus::kDisabled);
  for (const auto& shard : described.shards) EXPECT_TRUE(shard.ending_sequence_number);
  EXPECT_EQ(s.CountStreamRows(), 3 * 11);

  s.Wait(12s);
  EXPECT_TRUE(absl::IsNotFound(s.Execute(describe).status()));
  EXPECT_THAT(s.Catalog()->streamed_tables(), IsEmpty());
  EXPECT_EQ(s.Catalog()->tables().size(), 1);
  EXPECT_EQ(s.CountStreamRows(), 0);
  EXPECT_EQ(s.Read(), 1);
}

TEST(Stream, ThatIsDisabledStaysReadableAndThenGoes) {
  ExpectToCloseAndThenGo([](Streamed& s) {
    s.Do(router::UpdateTableRequest{.table_name = s.key.table, .disable_stream = true});
  });
}

TEST(Stream, OfADeletedTableStaysReadableAndThenGoes) {
  ExpectToCloseAndThenGo([](Streamed& s) {
    s.Do(router::DeleteTableRequest{s.key.table});
    s.Do(Create(s.key.table));
  });
}

TEST(Stream, ThatHasGoneIsNotTakenForEmptyByAFollowerWithAnOldCatalog) {
  Streamed s;
  s.SetRetention(1s);
  s.Do(Put(s.key, 1));
  s.Wait(200ms);
  NodeHost& stale = s.Replica(&s.Replica(1) == &s.LeaderOf(cluster::kCatalogGroup) ? 2 : 1);
  EXPECT_EQ(s.PeekAt(stale).stream_page().records_size(), 1);
  s.LoseReplies([&](const Network::Hop& hop, const wire::Reply& reply) {
    return hop.to == stale.address() && reply.has_catalog_update();
  });
  s.Do(router::UpdateTableRequest{.table_name = s.key.table, .disable_stream = true});
  s.Wait(5s);
  ASSERT_EQ(s.CountStreamRows(), 0);
  EXPECT_EQ(s.PeekAt(stale).outcome(), wire::NOT_READY);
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
    const auto reply = s.Await(s.client().CallNode(leader, commit.value(), s.loop().Now() + 5s));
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
  s.Do(AddIndex(s.key.table, GlobalIndex("by_time", {kExpiresAt, item::Type::kNumber})));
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
