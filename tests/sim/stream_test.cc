// Scenarios of streams, and faults that the checks of a stream must catch.
#include "tests/sim/streamed.h"

namespace roundel::sim {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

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

TEST(NewStream, WaitsForAStaleLeaderAndHasTheWritesOfAStaleRouter) {
  Scenario s({.partitions = 1, .clocks_agree = true});
  std::set<std::string> stale{s.routers()[0].address(), s.Replica(0).address()};
  s.LoseReplies([&](const Network::Hop& hop, const wire::Reply& reply) {
    return stale.contains(hop.to) && reply.has_catalog_update();
  });
  const auto state = [&] { return s.catalog().FindTable(s.key.table)->open_stream()->state(); };
  const router::UpdateTableRequest enable = EnableStream(s.key.table);
  s.Do(enable, 1);
  s.Wait(3s);
  EXPECT_EQ(state(), wire::Stream::ENABLING);

  stale.erase(s.Replica(0).address());
  ASSERT_TRUE(s.world().RunUntil([&] { return state() == wire::Stream::ENABLED; }));
  for (int i = 0; i < 5; ++i) s.Increment();
  s.RemoveTap();
  Consumer consumer(s, {s.key.table});
  EXPECT_EQ(consumer.CheckReplay(), absl::OkStatus());
  EXPECT_THAT(consumer.records(), SizeIs(5));
}

TEST(Simulation, CatchesARecordThatIsLostRepeatedOrReordered) {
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
              AnyOf(HasSubstr("out of order"), HasSubstr("does not follow")));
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
              HasSubstr("expires an item early"));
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
  s.Wait(9s);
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
  EXPECT_EQ(described.stream.entry.state(), wire::Stream::DISABLED);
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
  ExpectToCloseAndThenGo([](Streamed& s) { s.Do(DisableStream(s.key.table)); });
}

TEST(Stream, OfADeletedTableStaysReadableAndThenGoes) {
  ExpectToCloseAndThenGo([](Streamed& s) {
    s.Do(DeleteTable(s.key.table));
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
  s.Do(DisableStream(s.key.table));
  s.Wait(5s);
  ASSERT_EQ(s.CountStreamRows(), 0);
  EXPECT_EQ(s.PeekAt(stale).outcome(), wire::NOT_READY);
}

TEST(Stream, GivesNoMoreToWaitingReadersThanTheirLinkTakes) {
  Streamed s;
  wire::Request read;
  read.set_partition(s.partition().value);
  read.mutable_read_stream()->set_stream(s.stream_id.value);
  read.mutable_read_stream()->set_limit(1);
  read.mutable_read_stream()->set_wait(true);
  const std::string leader = s.Leader().address();
  std::vector<Task<absl::StatusOr<wire::Reply>>> reads;
  reads.reserve(200);
  for (int i = 0; i < 200; ++i) {
    reads.emplace_back(s.proxy().CallNode(leader, read, s.loop().Now() + 5s)).Start();
  }
  s.Wait(100ms);
  s.Do(Put(s.key, 1, 390 << 10));
  std::set<wire::Outcome> outcomes;
  for (const auto& reply : s.Await(WhenAll(std::move(reads)))) {
    outcomes.insert(reply.ok() ? reply->outcome() : wire::INTERRUPTED);
  }
  EXPECT_THAT(outcomes, ElementsAre(wire::OK, wire::OVERLOADED));
}

}  // namespace
}  // namespace roundel::sim
