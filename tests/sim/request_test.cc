// Scenarios of requests that are repeated, delayed, or made under an old catalog.
#include "node/store/keys.h"
#include "node/store/record.h"
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

uint64_t GenerationOf(Scenario& s) {
  return store::DecodeNumber(s.Replica(0).disk().Get(store::RetryPrefix(kFirstPartition)));
}

// Through the second router. Generations of retry records turn only while there are records.
void PassGenerations(Scenario& s, uint64_t count) {
  for (const uint64_t target = GenerationOf(s) + count; GenerationOf(s) < target; s.Wait(5s)) {
    s.Do(Delete({s.key.table, "another key"}), 1);
  }
}

void LoseResultsOfWrites(Scenario& s) {
  s.LoseReplies([&s](const Network::Hop& hop, const wire::Reply& reply) {
    return hop.to == s.routers()[0].address() && reply.has_charge();
  });
}

TEST(Retry, AfterALostAnswerAndAFailoverGetsTheFirstResult) {
  Scenario s;
  LoseResultsOfWrites(s);
  auto call = s.Begin(Add(s.key));
  s.Wait(100ms);
  EXPECT_EQ(s.Increment("", 1), 2);
  s.RemoveTap();
  s.Replica(0).CutPower();
  EXPECT_EQ(ValueOf(s.Await(std::move(call)).value().attributes), 1);
  EXPECT_EQ(s.Read(), 2);
}

TEST(Retry, GetsTheFirstFailureToo) {
  Scenario s;
  router::PutItemRequest swap = Swap(s.key, 1, 2);
  swap.options.request_id = "swap";
  EXPECT_TRUE(ConditionFailed(s.Execute(swap).status()));
  s.Do(Put(s.key, 1));
  EXPECT_TRUE(ConditionFailed(s.Execute(swap, 1).status()));
  EXPECT_EQ(router::DescribeError(s.Execute(Add(s.key, "swap")).status()).name,
            "IdempotentParameterMismatchException");
  EXPECT_EQ(s.Read(), 1);
}

TEST(Retry, HoldsForTwoMinutesFromTheEndOfAGenerationAndRecordsThenGo) {
  Scenario s;
  int64_t count = 0;
  while (GenerationOf(s) == 0) {
    ++count;
    ASSERT_EQ(s.Increment(std::to_string(count)), count);
    s.Wait(500ms);
  }
  s.Wait(cluster::kRetryWindow - 500ms);
  s.Replica(0).Kill();
  EXPECT_EQ(s.Increment(std::to_string(count), 1), count);
  s.Heal();
  s.Wait(3min);
  const std::string first_generation = store::RetryPrefix(kFirstPartition) + store::EncodeNumber(0);
  EXPECT_TRUE(RowsIn(s.Replica(0).disk(), store::Prefixed(first_generation)).empty());
}

TEST(Retry, AnAttemptThatOutlivesTheRecordIsNotApplied) {
  Scenario s;
  const Network::Hop slow{s.routers()[0].address(), s.Replica(0).address()};
  s.network().Block(slow);
  EXPECT_TRUE(OutcomeUnknown(s.Execute(Add(s.key, "once"), 0, 500ms).status()));
  EXPECT_EQ(s.Increment("once", 1), 1);
  PassGenerations(s, 2);
  int turned_away = 0;
  s.LoseReplies([&](const Network::Hop& /*hop*/, const wire::Reply& reply) {
    if (reply.outcome() == wire::WRONG_GENERATION) ++turned_away;
    return false;
  });
  s.network().Unblock(slow);
  s.Wait(1s);
  EXPECT_EQ(turned_away, 1);
  EXPECT_EQ(s.Read(), 1);
}

TEST(Retry, ARouterWhoseClockStoppedDoesNotRepeatAWriteWhoseRecordIsGone) {
  Scenario s;
  LoseResultsOfWrites(s);
  auto call = s.Begin(Add(s.key));
  s.Wait(100ms);
  s.RemoveTap();
  s.routers()[0].process().Suspend(6min);
  PassGenerations(s, 2);
  EXPECT_TRUE(OutcomeUnknown(s.Await(std::move(call)).status()));
  EXPECT_EQ(s.Read(), 1);
}

TEST(Retry, ARouterThatWasIdleForGenerationsRidesOutAFailover) {
  Scenario s;
  PassGenerations(s, 2);
  s.Replica(0).CutPower();
  EXPECT_EQ(s.Increment(), 1);
}

TEST(Retry, ARouterThatWasIdleForGenerationsCommitsATransaction) {
  Scenario s({.partitions = 3});
  router::TransactWriteItemsRequest request;
  for (int i = 0; i < 12; ++i)
    request.writes.push_back(Credit({s.key.table, std::to_string(i)}, 1));
  for (int minute = 0; minute < 6; ++minute, s.Wait(1min)) s.Do(request, 1);
  // With a token too, whose decider need not hold any of the items.
  for (int token = 0; token < 6; ++token) {
    s.routers()[0].Kill();
    s.routers()[0].Start();
    request.client_request_token = std::string(token, 't');
    request.writes.resize(2);
    s.Do(request);
  }
}

TEST(Outcome, WithoutAQuorumIsUnknownIfALeaderTookTheWriteAndElseRejected) {
  Scenario s;
  s.Replica(1).Kill();
  s.Replica(2).Kill();
  EXPECT_TRUE(OutcomeUnknown(s.Execute(Add(s.key), 0, 3s).status()));
  s.Replica(1).Start();
  EXPECT_EQ(s.Read(), 1);

  s.Heal();
  for (NodeHost& from : s.nodes()) {
    for (NodeHost& to : s.nodes()) s.network().Block({from.address(), to.address()});
  }
  s.Wait(3s);
  const absl::Status refusal = s.Execute(Add(s.key), 0, 3s).status();
  EXPECT_TRUE(absl::IsUnavailable(refusal)) << refusal;
  s.Heal();
  EXPECT_EQ(s.Read(), 1);
}

TEST(Outcome, StaysUnknownWhenTheRepeatFindsItsTableDeleted) {
  Scenario s;
  s.network().Block({s.routers()[0].address(), s.Replica(0).address()});
  auto call = s.Begin(Add(s.key));
  s.Wait(1100ms);
  s.Do(DeleteTable(s.key.table), 1);
  s.Do(Create(s.key.table), 1);
  s.Heal();
  // The router cannot know that its first attempt was as late as the second.
  EXPECT_TRUE(OutcomeUnknown(s.Await(std::move(call)).status()));
  EXPECT_EQ(s.Read(), std::nullopt);
}

TEST(Outcome, NoConditionFailsOnAWriteThatNeverCommits) {
  Scenario s;
  s.Do(Put(s.key, 1));
  s.Isolate({s.Replica(0).address(), s.routers()[0].address()});
  auto doomed = s.Begin(Put(s.key, 2), 0, 500ms);
  s.Wait(10ms);
  EXPECT_TRUE(OutcomeUnknown(s.Execute(Swap(s.key, 1, 3), 0, 500ms).status()));
  EXPECT_TRUE(OutcomeUnknown(s.Await(std::move(doomed)).status()));
  s.Replica(0).CutPower();
  s.Wait(3s);
  s.Heal();
  EXPECT_EQ(s.Read(1), 1);
}

void WithholdCatalogFrom(Scenario& s, const std::set<std::string>& hosts) {
  s.LoseReplies([hosts](const Network::Hop& hop, const wire::Reply& reply) {
    return hosts.contains(hop.to) && reply.has_catalog_update();
  });
}

TEST(Catalog, RefusesAChangeWithASettingThatItDoesNotKnow) {
  Scenario s;
  router::UpdateTableRequest update = EnableStream(s.key.table);
  update.change.GetReflection()->MutableUnknownFields(&update.change)->AddVarint(1000, 1);
  EXPECT_THAT(s.Execute(update).status().ToString(), testing::HasSubstr("does not support"));
  EXPECT_EQ(s.Do(router::DescribeTableRequest{s.key.table}).table.entry.streams_size(), 0);
}

TEST(Catalog, HasRoomAsSoonAsADeletionIsAnswered) {
  Scenario s;
  const auto bulky = [](int number) {
    router::CreateTableRequest create = Create(fmt::format("bulky{}", 1000 + number));
    for (int i = 0; i < 5; ++i) {
      wire::Index& index = *create.table.add_indexes() =
          GlobalIndex(fmt::format("index{}", i), StringKey("p"), wire::Index::INCLUDE);
      for (int j = 0; j < 20; ++j) index.add_non_key_attributes(fmt::format("{:0255}", j));
    }
    return create;
  };
  int made = 0;
  while (s.Execute(bulky(made)).ok()) ++made;
  EXPECT_THAT(s.Execute(bulky(made)).status().ToString(), testing::HasSubstr("all tables"));

  // The catalog's leader hears of the removal later than the router.
  const std::string leader = s.LeaderOf(cluster::kCatalogGroup).address();
  int lost = 0;
  s.LoseReplies([&](const Network::Hop& hop, const wire::Reply& reply) {
    return hop.to == leader && reply.catalog_update().complete() && lost++ == 0;
  });
  s.Do(DeleteTable(bulky(0).table.name()));
  s.Do(bulky(made));
  EXPECT_GT(lost, 0);
}

// Through the second router.
void Recreate(Scenario& s) {
  const uint64_t old = s.Do(DeleteTable(s.key.table), 1).entry.id();
  EXPECT_NE(s.Do(Create(s.key.table), 1).entry.id(), old);
}

void ExpectOneItemEverywhere(Scenario& s) {
  EXPECT_EQ(s.Converge(), absl::OkStatus());
  EXPECT_EQ(RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kItem)).size(), 1);
}

TEST(RecreatedTable, IsFoundByAStaleRouter) {
  Scenario s;
  s.Do(Put(s.key, 10));
  WithholdCatalogFrom(s, {s.routers()[0].address()});
  Recreate(s);
  auto call = s.Begin(Add(s.key));
  s.Wait(100ms);
  s.RemoveTap();
  EXPECT_EQ(ValueOf(s.Await(std::move(call)).value().attributes), 1);
  EXPECT_EQ(s.Read(1), 1);
  ExpectOneItemEverywhere(s);
}

TEST(RecreatedTable, IsNotWrittenUnderItsOldIdByAStaleRouterAndAStaleLeader) {
  Scenario s;
  s.Do(Put(s.key, 10));
  s.Replica(0).process().Pause(8s);
  WithholdCatalogFrom(s, {s.routers()[0].address(), s.Replica(0).address()});
  s.Wait(3s);
  Recreate(s);
  s.Wait(15s);
  ASSERT_EQ(&s.Leader(), &s.Replica(0));
  EXPECT_FALSE(s.Execute(Add(s.key), 0, 2s).ok());
  EXPECT_FALSE(s.Execute(Get(s.key), 0, 2s).ok());
  s.RemoveTap();
  EXPECT_EQ(s.Increment(), 1);
  ExpectOneItemEverywhere(s);
}

TEST(RecreatedTable, WaitsForALeaderThatStillServesTheOldOne) {
  Scenario s;
  WithholdCatalogFrom(s, {s.routers()[0].address(), s.Replica(0).address()});
  EXPECT_TRUE(s.Execute(DeleteTable(s.key.table), 1, 2s).value().entry.deleting());
  s.Do(Put({s.key.table, "into the old table"}, 10));
  EXPECT_TRUE(absl::IsAlreadyExists(s.Execute(Create(s.key.table), 1).status()));
  s.RemoveTap();
  s.Wait(5s);
  s.Do(Create(s.key.table), 1);
  EXPECT_EQ(s.Increment(), 1);
  ExpectOneItemEverywhere(s);
}

}  // namespace
}  // namespace roundel::sim
