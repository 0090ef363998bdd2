// What scenarios cannot show: behaviour over many seeds, and inputs that scripts cannot spell.

#include "node/raft/raft.h"

#include <gmock/gmock.h>

#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "node/raft/membership.h"
#include "tests/raft/group.h"

namespace roundel::raft {
namespace {

Replica& ElectFirst(Group& group) {
  Replica& leader = group.at({1});
  leader.raft->Campaign();
  group.Settle();
  return leader;
}

TEST(Raft, ReplacesAKilledLeaderWithinFourTicks) {
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    Tally tally;
    Group group(3, {}, seed, tally);
    Replica& killed = ElectFirst(group);
    if (seed % 2 == 0) {  // Leave one survivor ahead of the other.
      killed.raft->Propose(std::make_shared<const std::string>("a"));
      group.Turn(killed);
      group.network().erase(group.network().begin() + (seed % 4 == 0 ? 0 : 1));
      group.Settle();
    }
    group.Crash(killed, 0);
    for (const uint64_t id : {2, 3}) group.at({id}).raft->PeerDown(killed.address.node);

    for (int tick = 0; tick < 4; ++tick) {
      group.TickAll();
      group.Settle();
    }
    ASSERT_NE(group.Leader(), nullptr) << "seed " << seed;
    EXPECT_TRUE(group.Leader()->raft->established()) << "seed " << seed;
    EXPECT_EQ(group.Leader()->raft->term(), Term{2}) << "seed " << seed;
  }
}

TEST(Raft, HoldsNoElectionAndResendsNothingWhenSaturated) {
  Tally tally;
  Group group(3, {.max_inflight_entries = 200}, 1, tally);
  Replica& leader = ElectFirst(group);
  for (Replica& replica : group.replicas()) replica.disk_stalled = true;

  // Entries crawl along a connection of their own, and each sync takes two seconds.
  std::deque<Packet> slow_lane;
  uint64_t entries_sent = 0;
  for (int tick = 1; tick <= 1000; ++tick) {
    leader.raft->Propose(std::make_shared<const std::string>("a"));
    group.TickAll();
    for (Replica& replica : group.replicas()) {
      while (tick % 40 == 0 && !replica.disk.awaited().empty()) group.Sync(replica);
    }
    group.RunDrivers();
    for (Packet& packet : std::exchange(group.network(), {})) {
      if (const auto* append = std::get_if<Append>(&packet.message.body)) {
        entries_sent += append->entries.size();
        slow_lane.push_back(std::move(packet));
      } else {
        group.Deliver(std::move(packet));
      }
    }
    for (; slow_lane.size() > 60; slow_lane.pop_front()) group.Deliver(slow_lane.front());
  }
  EXPECT_EQ(tally.elections, 1);
  EXPECT_TRUE(leader.leads());
  EXPECT_GT(tally.commits, 900);
  EXPECT_EQ(entries_sent, 2 * 1000);
}

TEST(Raft, AppliesABacklogInBoundedBatches) {
  Tally tally;
  Group group(1, {.max_apply_bytes = 250}, 1, tally);
  Replica& sole = ElectFirst(group);
  for (const size_t size : {100, 100, 100, 1000}) {
    sole.raft->Propose(std::make_shared<const std::string>(size, 'x'));
  }
  group.Turn(sole);
  group.Sync(sole);

  std::vector<uint64_t> applied;
  for (bool more = true; more; applied.push_back(sole.raft->applied().value))
    more = group.Turn(sole);
  EXPECT_THAT(applied, testing::ElementsAre(3, 4, 5));
}

TEST(Membership, NamesWhatIsWrongWithAChange) {
  const Member voter{{1}, {1}};
  const Member learner{{2}, {2}, false};
  const std::vector<std::pair<Membership, std::string>> cases = {
      {{voter}, ""},
      {{voter, {{2}, {2}}}, ""},
      {{{{3}, {3}, false}, learner, voter}, ""},
      {{voter, learner}, "exactly one member must change, not 0"},
      {{voter, {{3}, {3}, false}}, "exactly one member must change, not 2"},
      {{voter, learner, {{3}, {3}}}, "replica 3 must join as a learner"},
      {{voter, {{2}, {7}, false}}, "replica 2 cannot move to another node"},
      {{voter, learner, learner}, "replica 2 is listed twice"},
      {{voter, learner, {{0}, {3}, false}}, "a replica id must not be zero"},
      {{learner}, "a group needs a voter"},
  };
  for (const auto& [next, error] : cases) {
    EXPECT_EQ(MessageOf(CheckSingleStep({voter, learner}, next)), error);
  }
}

// A settled group whose log ends in two committed entries of term 1, at indexes 2 and 3.
class LostWrites : public testing::Test {
 protected:
  LostWrites() {
    for (const char* word : {"a", "b"}) leader.Propose(std::make_shared<const std::string>(word));
    for (int tick = 0; tick < 4; ++tick) {
      group.TickAll();
      group.Settle();
    }
  }

  Fault After(uint64_t term, Message::Body body) {
    follower.Step({group.at({3}).address, follower.self(), {term}, std::move(body)});
    return follower.fault();
  }

  Tally tally;
  Group group{3, {}, 1, tally};
  Raft& leader = *ElectFirst(group).raft;
  Raft& follower = *group.at({2}).raft;
};

TEST_F(LostWrites, AFollowerThatIsToldOfEntriesThatItLacksHasForgotten) {
  EXPECT_EQ(After(2, Heartbeat{.commit = {3}}), Fault::kNone);
  EXPECT_EQ(After(2, Heartbeat{.commit = {4}}), Fault::kForgot);
}

TEST_F(LostWrites, ACommittedEntryIsNeverReplaced) {
  EXPECT_EQ(After(2, Append{{{1}, {2}}, {{{2}, {3}, NoOp{}}}}), Fault::kDiverged);
  EXPECT_EQ(follower.TermAt({3}), Term{1});
}

TEST_F(LostWrites, NorIsOneThatWasCut) {
  follower.Compact({3});
  EXPECT_EQ(After(2, Append{.previous = {{1}, {2}}}), Fault::kNone);
  EXPECT_EQ(After(2, Append{.previous = {{2}, {2}}}), Fault::kDiverged);
}

TEST_F(LostWrites, ASecondLeaderInATermIsAFault) {
  EXPECT_EQ(After(1, Heartbeat{}), Fault::kDiverged);
}

TEST_F(LostWrites, AnUncommittedEntryIsKeptOnlyOnRequest) {
  EXPECT_EQ(After(2, Append{{{1}, {3}}, {{{2}, {4}, NoOp{}}}}), Fault::kNone);
  EXPECT_EQ(After(3, Append{{{1}, {3}}, {{{3}, {4}, NoOp{}}}}), Fault::kNone);
  follower.set_keeps_every_entry(true);
  EXPECT_EQ(After(4, Append{{{1}, {3}}, {{{4}, {4}, NoOp{}}}}), Fault::kDiverged);
}

TEST_F(LostWrites, ALeaderIgnoresAnAcknowledgementBeyondItsLog) {
  leader.Step({follower.self(), leader.self(), {1}, AppendAccepted{{9}}});
  EXPECT_EQ(leader.Followers().front().match, LogIndex{3});
}

}  // namespace
}  // namespace roundel::raft
