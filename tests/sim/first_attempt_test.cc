// Scenarios of clients that share a request id, and of how long a transaction's token lasts.
#include "tests/sim/scenario.h"

namespace roundel::sim {
namespace {

template <typename Request>
Task<ResultOf<Request>> BeginFirst(Scenario& s, Request request, int router = 0) {
  Task<ResultOf<Request>> call =
      s.routers()[router].Send(std::move(request), router::kDefaultTimeout, /*first_attempt=*/true);
  call.Start();
  return call;
}

Value AddFirst(Scenario& s, int router = 0) {
  return ValueOf(s.Await(BeginFirst(s, Add(s.key, "id"), router)).value().attributes);
}

router::TransactWriteItemsRequest CreditUnderToken(const Key& key, int64_t amount = 1) {
  return {.writes = {Credit(key, amount)}, .client_request_token = "token"};
}

TEST(FirstAttempt, IsARequestOfItsOwnAndARetryGetsTheLatestResult) {
  Scenario s;
  EXPECT_EQ(AddFirst(s), 1);
  EXPECT_EQ(AddFirst(s), 2);
  s.Replica(0).CutPower();
  EXPECT_EQ(AddFirst(s, 1), 3);
  EXPECT_EQ(s.Increment("id"), 3);
  EXPECT_EQ(s.Read(), 3);
}

TEST(FirstAttempt, ThatItsRetryOvertookIsNotAppliedButTheNextIs) {
  Scenario s;
  EXPECT_EQ(s.Increment("id", 1), 1);
  EXPECT_EQ(AddFirst(s), 1);
  s.Replica(0).CutPower();
  EXPECT_EQ(AddFirst(s), 2);
}

TEST(FirstAttempt, ThatItsRouterSendsAgainAfterAnotherAndAFailoverAppliesOnce) {
  for (const bool overtaken : {false, true}) {
    Scenario s;
    if (overtaken) s.Increment("id", 1);
    s.LoseReplies([&s](const Network::Hop& hop, const wire::Reply& reply) {
      return hop.to == s.routers()[0].address() && reply.has_charge();
    });
    auto unanswered = BeginFirst(s, Add(s.key, "id"));
    s.Wait(100ms);
    EXPECT_EQ(AddFirst(s, 1), 2);
    s.RemoveTap();
    s.Replica(0).CutPower();
    EXPECT_EQ(ValueOf(s.Await(std::move(unanswered)).value().attributes), 1);
    EXPECT_EQ(s.Read(), 2);
  }
}

TEST(FirstAttempt, OfTransactionsThatRunAtOnceEachCommit) {
  Scenario s({.partitions = 3});
  std::vector<Task<ResultOf<router::TransactWriteItemsRequest>>> calls;
  calls.reserve(4);
  for (int i = 0; i < 4; ++i) calls.push_back(BeginFirst(s, CreditUnderToken(s.key), i % 2));
  for (const auto& result : s.Await(WhenAll(std::move(calls)))) {
    EXPECT_FALSE(result.value().replayed);
  }
  EXPECT_TRUE(s.Do(CreditUnderToken(s.key)).replayed);
  EXPECT_EQ(s.Read(), 4);
}

TEST(FirstAttempt, OfATransactionThatItsRetryOvertookIsReplayedButTheNextCommits) {
  Scenario s;
  s.Do(CreditUnderToken(s.key), 1);
  EXPECT_TRUE(s.Await(BeginFirst(s, CreditUnderToken(s.key))).value().replayed);
  s.Replica(0).CutPower();
  EXPECT_FALSE(s.Await(BeginFirst(s, CreditUnderToken(s.key))).value().replayed);
  EXPECT_EQ(s.Read(), 2);
}

TEST(FirstAttempt, OfAChangeToTheCatalogIsJudgedAfresh) {
  Scenario s;
  router::CreateTableRequest create = Create("other");
  create.request_id = "id";
  EXPECT_EQ(s.Await(BeginFirst(s, create)).status(), absl::OkStatus());
  s.Do(create, 1);
  EXPECT_TRUE(absl::IsAlreadyExists(s.Await(BeginFirst(s, create)).status()));
}

TEST(RequestToken, LastsTenMinutes) {
  Scenario s;
  s.Do(CreditUnderToken(s.key));
  s.Wait(10min - 1s);
  EXPECT_TRUE(s.Do(CreditUnderToken(s.key), 1).replayed);
  s.Wait(2s);
  EXPECT_FALSE(s.Do(CreditUnderToken(s.key, 10)).replayed);
  EXPECT_TRUE(s.Do(CreditUnderToken(s.key, 10)).replayed);
  EXPECT_EQ(s.Read(), 11);
}

TEST(RequestToken, LastsLittleLongerThroughChangesOfLeader) {
  Scenario s;
  s.Do(CreditUnderToken(s.key));
  for (int i = 0; i < 3; ++i) {
    s.Wait(3min);
    s.Leader().CutPower();
    s.Wait(10s);
    s.Heal();
  }
  s.Wait(25s);
  EXPECT_TRUE(s.Do(CreditUnderToken(s.key)).replayed);
  s.Wait(1min);
  EXPECT_FALSE(s.Do(CreditUnderToken(s.key)).replayed);
}

}  // namespace
}  // namespace roundel::sim
