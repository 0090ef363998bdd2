// Scenarios of transactions and of global indexes, which both span partitions.
#include "node/store/keys.h"
#include "tests/sim/indexes.h"
#include "tests/sim/recreation.h"
#include "tests/sim/relay.h"
#include "tests/sim/scenario.h"
#include "tests/sim/transfers.h"

namespace roundel::sim {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Sends a copy of an old request to its partition's present leader.
wire::Reply Resend(Cluster& cluster, const wire::Request& request) {
  const std::string& leader = cluster.LeaderOf({request.partition()}).address();
  return cluster.Await(cluster.proxy().CallNode(leader, request, cluster.loop().Now() + 5s))
      .value();
}

// Two accounts of 100, in partitions that different nodes lead.
class Bank : public Scenario {
 public:
  Bank() : Scenario({.partitions = 3}), accounts{key, key} {
    while (&LeaderOfAccount(0) == &LeaderOfAccount(1)) accounts[1].partition += '+';
    for (const int router : {0, 1}) {
      for (const Key& account : accounts) Do(Put(account, 100), router);
    }
  }

  NodeHost& LeaderOfAccount(int account) {
    return LeaderOf({layout().PartitionOf(accounts[account].token()).id()});
  }
  router::TransactWriteItemsRequest Payment(std::string token = {}) const {
    auto request = Transfer(accounts[0], accounts[1], 10);
    request.client_request_token = std::move(token);
    return request;
  }
  // Through the second router, expecting no lock.
  std::vector<Value> Balances() {
    std::vector<Value> balances;
    for (const Key& account : accounts) {
      const absl::Status refusal = Execute(Swap(account, std::nullopt, 0), 1).status();
      EXPECT_TRUE(ConditionFailed(refusal)) << refusal;
      balances.push_back(ValueOf(Do(Get(account), 1).item));
    }
    return balances;
  }

  std::vector<Key> accounts;
};

// A transaction's steps are its requests, and followers' acknowledgements of their entries. Says
// whether there were that many.
bool RunSteps(Bank& bank, int steps) {
  bank.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    const auto acts = [](const wire::Request& request) {
      return request.has_prepare() || request.has_decide() || request.has_resolve();
    };
    const auto appends = [](const wire::RaftMessage& message) {
      return message.kind() == wire::RaftMessage::APPEND_ACCEPTED;
    };
    if (std::ranges::any_of(frame.requests(), acts) || std::ranges::any_of(frame.raft(), appends)) {
      --steps;
    }
  });
  const bool reached = bank.world().RunUntil([&] { return steps <= 0; }, 100ms);
  bank.RemoveTap();
  return reached;
}

TEST(Transaction, IsWholeOrAbsentAndUnlockedAfterADeathAtAnyStep) {
  std::set<Value> endings;
  // -1 is the router alone.
  for (const int account : {-1, 0, 1}) {
    bool reached = true;
    for (int step = 1; reached; ++step) {
      SCOPED_TRACE(fmt::format("step {}, the leader of account {}", step, account));
      Bank bank;
      NodeHost* leader = account < 0 ? nullptr : &bank.LeaderOfAccount(account);
      auto call = bank.Begin(bank.Payment("token"));
      reached = RunSteps(bank, step);
      bank.routers()[0].Kill();
      if (leader != nullptr) leader->CutPower();
      bank.Wait(kLongestLock);
      const bool acknowledged = bank.Await(std::move(call)).ok();
      const std::vector<Value> balances = bank.Balances();
      EXPECT_THAT(balances, AnyOf(ElementsAre(90, 110), ElementsAre(100, 100)));
      EXPECT_TRUE(!acknowledged || balances[0] == 90);
      endings.insert(balances[0]);

      EXPECT_EQ(bank.Do(bank.Payment("token"), 1).replayed, balances[0] == 90);
      EXPECT_THAT(bank.Balances(), ElementsAre(90, 110));
    }
  }
  EXPECT_THAT(endings, ElementsAre(90, 100));
}

TEST(Transaction, APrepareThatArrivesAfterTheAbortLeavesNoLock) {
  Bank bank;
  const std::string late = bank.LeaderOfAccount(1).address();
  std::vector<wire::Request> prepares;
  EditRequests(bank, [&](const Network::Hop& hop, wire::Request& request) {
    if (request.has_prepare() && hop.to == late) prepares.push_back(std::exchange(request, {}));
  });
  EXPECT_FALSE(bank.Execute(bank.Payment(), 0, 500ms).ok());
  bank.Wait(kLongestLock);
  bank.RemoveTap();
  EXPECT_THAT(bank.Balances(), ElementsAre(100, 100));

  Resend(bank, prepares.at(0));
  EXPECT_EQ(ValueOf(bank.Do(Get(bank.accounts[1])).item), 100);
  bank.Wait(kLongestLock);
  EXPECT_THAT(bank.Balances(), ElementsAre(100, 100));
}

TEST(Transaction, APrepareThatIsRepeatedAfterTheCommitIsNotAppliedAgain) {
  Bank bank;
  std::vector<wire::Request> prepares;
  EditRequests(bank, [&](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_prepare()) prepares.push_back(request);
  });
  bank.Do(bank.Payment());
  bank.RemoveTap();
  ASSERT_THAT(prepares, testing::Not(testing::IsEmpty()));
  for (const wire::Request& prepare : prepares) Resend(bank, prepare);
  bank.Wait(kLongestLock);
  EXPECT_THAT(bank.Balances(), ElementsAre(90, 110));
}

TEST(Transaction, TakesOneAttemptThroughARouterThatHasBeenIdleForGenerations) {
  Bank bank;
  for (int generation = 0; generation < 3; ++generation) {
    bank.Do(bank.Payment(), 1);
    bank.Wait(160s);
  }
  std::set<std::string> attempts;
  EditRequests(bank, [&](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_prepare()) attempts.insert(request.prepare().transaction().attempt());
  });
  bank.Do(bank.Payment());
  bank.RemoveTap();
  EXPECT_EQ(attempts.size(), 1);
}

TEST(Transaction, AnAbsentItemsVersionChangesOnlyWithItsOwnDeletion) {
  Scenario s;
  s.Do(Create("other"));
  uint64_t version = 0;
  s.network().set_tap([&](const Network::Hop& /*hop*/, wire::Frame& frame) {
    for (const wire::Reply& reply : frame.replies()) {
      if (reply.items_size() == 1) version = reply.items(0).version();
    }
  });
  const auto after_deleting = [&](const Key& key) {
    s.Do(Put(key, 1));
    s.Do(Delete(key));
    s.Do(GetAll({s.key}));
    return version;
  };
  s.Do(GetAll({s.key}));
  const uint64_t first = version;
  for (int sort = 0; sort < 200; ++sort) {
    ASSERT_EQ(after_deleting({"other", s.key.partition, sort}), first);
  }
  EXPECT_NE(after_deleting(s.key), first);
  s.RemoveTap();
}

// The router's commit reaches the decider before, between or after the participants' own aborts.
TEST(Transaction, RecoverersAndASlowRouterAgree) {
  std::set<Value> endings;
  for (Duration delay = 0s; delay < kLongestLock; delay += 250ms) {
    Bank bank;
    std::optional<wire::Request> commit;
    EditRequests(bank, [&](const Network::Hop& /*hop*/, wire::Request& request) {
      if (request.decide().commit()) commit = std::exchange(request, {});
    });
    auto call = bank.Begin(bank.Payment());
    ASSERT_TRUE(bank.world().RunUntil([&] { return commit.has_value(); }));
    bank.routers()[0].Kill();
    bank.RemoveTap();
    EXPECT_TRUE(OutcomeUnknown(bank.Await(std::move(call)).status()));
    bank.LeaderOfAccount(1).Kill();
    bank.Wait(delay);
    const bool committed = Resend(bank, *commit).decision().kind() == wire::Decision::COMMITTED;
    bank.Wait(kLongestLock);
    const int moved = committed ? 10 : 0;
    EXPECT_THAT(bank.Balances(), ElementsAre(100 - moved, 100 + moved)) << Seconds(delay);
    endings.insert(moved);
  }
  EXPECT_THAT(endings, ElementsAre(0, 10));
}

template <typename Clients>
std::string VerdictWith(const RequestEdit& plant) {
  Cluster cluster(1, {.partitions = 8});
  Clients workload(cluster);
  EditRequests(cluster, plant);
  workload.Start(4);
  cluster.world().RunFor(2s);
  return workload.Finish().ToString();
}

TEST(Simulation, CatchesHalfATransaction) {
  const auto abort_some_parts = [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_resolve() && request.partition() % 2 == 0) {
      request.mutable_resolve()->set_commit(false);
    }
  };
  EXPECT_THAT(VerdictWith<Transfers>(abort_some_parts),
              AnyOf(HasSubstr("saw a total"), HasSubstr("before it was applied")));
  EXPECT_THAT(VerdictWith<Relay>(abort_some_parts), HasSubstr("batons"));
}

TEST(Simulation, CatchesATableThatKeepsItsItems) {
  const auto keep_table = [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (!request.has_catalog_change()) return;
    request.mutable_catalog_change()->mutable_change_settings()->set_read_unit_bytes(1024);
  };
  EXPECT_THAT(VerdictWith<Recreation>(keep_table), HasSubstr("a count of"));
}

TEST(Simulation, CatchesATokenThatAppliesTwice) {
  EXPECT_THAT(VerdictWith<Transfers>([](const Network::Hop& /*hop*/, wire::Request& request) {
                if (request.has_decide())
                  request.mutable_decide()->mutable_transaction()->clear_name();
              }),
              AnyOf(HasSubstr("applied 2 times"), HasSubstr("had succeeded")));
}

TEST(Simulation, CatchesALockThatIsLeft) {
  EXPECT_THAT(VerdictWith<Transfers>([](const Network::Hop& /*hop*/, wire::Request& request) {
                if (request.decide().has_transaction()) request.Clear();
              }),
              HasSubstr("a lock is left"));
}

TEST(Simulation, CatchesAnIndexThatMissesDeletes) {
  EXPECT_THAT(VerdictWith<Indexes>([](const Network::Hop& /*hop*/, wire::Request& request) {
                if (!request.has_deliver()) return;
                for (wire::IndexChange& change : *request.mutable_deliver()->mutable_changes()) {
                  if (!change.has_put()) change.mutable_key()->push_back('?');
                }
              }),
              HasSubstr("differ from"));
}

router::UpdateTableRequest IndexByTag(const Scenario& s) {
  return AddIndex(s.key.table, GlobalIndex("by_tag", StringKey("tag")));
}

router::PutItemRequest Tagged(const Scenario& s, int number, int64_t value, size_t padding = 0) {
  router::PutItemRequest put = Put({s.key.table, std::to_string(number)}, value, padding);
  put.item.Put("tag", std::to_string(number % 7));
  return put;
}

struct DescribedIndex {
  wire::Index::State state;
  router::Size size;
};

DescribedIndex IndexOf(Scenario& s) {
  const router::TableDescription table = s.Do(router::DescribeTableRequest{s.key.table}, 1).table;
  return {table.entry.indexes(0).state(), table.SizeOf(table.entry.indexes(0))};
}

TEST(NewIndex, HasTheWritesOfAStaleRouterAndAStaleLeader) {
  Scenario s({.partitions = 3});
  const std::set<std::string> stale{s.routers()[0].address(), s.Replica(0).address()};
  s.LoseReplies([&](const Network::Hop& hop, const wire::Reply& reply) {
    return stale.contains(hop.to) && reply.has_catalog_update();
  });
  s.Do(IndexByTag(s), 1);
  s.Wait(3s);
  for (int i = 0; i < 20; ++i) s.Do(Tagged(s, i, 0));
  EXPECT_EQ(IndexOf(s).state, wire::Index::CREATING);
  s.RemoveTap();
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
  EXPECT_EQ(IndexOf(s).size.item_count, 20);
}

TEST(NewIndex, HasTheWritesOfATransactionThatWasPreparedBeforeIt) {
  Bank bank;
  for (const Key& account : bank.accounts) {
    router::PutItemRequest put = Put(account, 100);
    put.item.Put("tag", "account");
    bank.Do(put);
  }
  EditRequests(bank, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_resolve()) request.Clear();
  });
  auto call = bank.Begin(bank.Payment());
  bank.Wait(50ms);
  bank.Do(IndexByTag(bank), 1);
  bank.Wait(500ms);
  bank.RemoveTap();
  EXPECT_EQ(bank.Await(std::move(call)).status(), absl::OkStatus());
  EXPECT_THAT(bank.Balances(), ElementsAre(90, 110));
  EXPECT_EQ(AwaitExactIndexes(bank, bank.key.table), absl::OkStatus());
}

TEST(WaitForIndexes, HoldsAnAnswerUntilItsEntriesAreDeliveredByAnyLeader) {
  Scenario s({.partitions = 3, .router_options = {.wait_for_indexes = true}});
  s.Do(IndexByTag(s));
  ASSERT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
  router::PutItemRequest put = Put(s.key, 1);
  put.item.Put("tag", "tag");
  put.options.request_id = "put";
  EditRequests(s, [](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_deliver()) request.Clear();
  });
  EXPECT_TRUE(OutcomeUnknown(s.Execute(put, 0, 500ms).status()));
  EXPECT_EQ(s.Read(), 1);
  s.Replica(0).Kill();
  EXPECT_TRUE(OutcomeUnknown(s.Execute(put, 0, 2s).status()));
  s.RemoveTap();
  s.Do(put);
  EXPECT_EQ(s.ScanAll(s.key.table, "by_tag").value().size(), 1);
}

TEST(Backfill, ArrivingLateOverwritesNoNewerEntryAndRevivesNone) {
  Scenario s({.partitions = 3});
  for (int i = 0; i < 30; ++i) s.Do(Tagged(s, i, 0));
  std::vector<wire::Request> late;
  EditRequests(s, [&](const Network::Hop& /*hop*/, wire::Request& request) {
    if (request.has_deliver()) late.push_back(std::exchange(request, {}));
  });
  s.Do(IndexByTag(s));
  s.Wait(500ms);
  ASSERT_THAT(late, testing::Not(testing::IsEmpty()));
  for (int i = 0; i < 30; i += 3) {
    s.Do(Delete({s.key.table, std::to_string(i)}));
    s.Do(Tagged(s, i + 1, 0, 10));
    s.Do(Tagged(s, i + 2, 1));
  }
  s.RemoveTap();
  ASSERT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
  s.nodes()[0].CutPower();
  for (const wire::Request& delivery : late) EXPECT_EQ(Resend(s, delivery).outcome(), wire::OK);
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());
}

TEST(Backfill, GoesOnThroughWritesAndCrashesAndARemovedIndexLeavesNoRows) {
  Scenario s({.partitions = 2});
  constexpr int kItems = 400;
  for (int i = 0; i < kItems; ++i) s.Do(Tagged(s, i, 0, 10 << 10));
  s.Do(IndexByTag(s));
  int crashes_part_way = 0;
  for (auto index = IndexOf(s); index.state != wire::Index::ACTIVE; index = IndexOf(s)) {
    s.Do(Tagged(s, s.world().Below(kItems), 1));
    s.Do(Delete({s.key.table, std::to_string(s.world().Below(kItems))}));
    if (index.size.backfilled <= 0.2 * crashes_part_way || index.size.backfilled >= 1) continue;
    ++crashes_part_way;
    for (NodeHost& node : s.nodes()) node.CutPower();
    s.Heal();
  }
  EXPECT_GT(crashes_part_way, 0);
  EXPECT_EQ(AwaitExactIndexes(s, s.key.table), absl::OkStatus());

  s.Do(RemoveIndex(s.key.table, "by_tag"));
  s.Wait(3s);
  EXPECT_EQ(RowsIn(s.Replica(0).disk(), store::Whole(store::Keyspace::kItem)).size(),
            s.ScanAll(s.key.table).value().size());
}

}  // namespace
}  // namespace roundel::sim
