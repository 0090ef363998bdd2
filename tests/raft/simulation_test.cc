#include "tests/raft/simulation.h"

#include <gmock/gmock.h>

#include <memory>
#include <set>
#include <string>

#include "tests/raft/checker.h"

namespace roundel::raft {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::StartsWith;

// The names of the guarantees that some seed finds broken.
std::set<std::string> BrokenBy(Sabotage sabotage) {
  std::set<std::string> broken;
  Tally tally;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    const std::string violation = Simulate(seed, tally, sabotage);
    if (!violation.empty()) broken.insert(violation.substr(0, violation.find(':')));
  }
  return broken;
}

TEST(Simulation, KeepsEveryGuaranteeUnderEveryFault) {
  Tally tally;
  for (uint64_t seed = 1; seed <= 400; ++seed) {
    ASSERT_EQ(Simulate(seed, tally), "") << "replay with: raft_soak " << seed << " 1";
  }
  for (const auto& [name, count] : ListCounts(tally)) EXPECT_GT(count, 0) << name;
}

TEST(Simulation, ReplaysASeed) {
  Tally first;
  Tally second;
  Simulate(7, first);
  Simulate(7, second);
  EXPECT_EQ(ListCounts(first), ListCounts(second));
}

TEST(Simulation, CatchesDisksThatLie) {
  const std::set<std::string> broken = BrokenBy(Sabotage::kLyingDisks);
  EXPECT_THAT(broken, Contains("election safety"));
  EXPECT_THAT(broken, Contains("leader completeness"));
}

TEST(Simulation, CatchesUnconfirmedReads) {
  EXPECT_THAT(BrokenBy(Sabotage::kUnconfirmedReads), ElementsAre("read freshness"));
}

TEST(Simulation, CatchesAGroupThatStaysDown) {
  EXPECT_THAT(BrokenBy(Sabotage::kNoHealing), ElementsAre("liveness"));
}

// Sabotage trips other checks before it reaches the rest.

Entry FirstEntry(uint64_t term, const char* command) {
  return {{term}, {1}, std::make_shared<const std::string>(command)};
}

TEST(Checker, CatchesTwoEntriesAtOnePosition) {
  Checker checker;
  checker.Appended(FirstEntry(1, "a"), {});
  checker.Appended(FirstEntry(2, "b"), {});
  EXPECT_EQ(checker.violation(), "");
  checker.Appended(FirstEntry(1, "b"), {});
  EXPECT_THAT(checker.violation(), StartsWith("log matching"));
}

TEST(Checker, CatchesTwoCommitsAtOneIndex) {
  Checker checker;
  checker.Committed({1}, {1}, {.log = {FirstEntry(1, "a")}});
  checker.Committed({1}, {2}, {.log = {FirstEntry(2, "b")}});
  EXPECT_THAT(checker.violation(), StartsWith("state machine safety"));
}

TEST(Checker, CatchesDivergentStates) {
  Checker checker;
  for (const char* command : {"a", "b"}) {
    Machine machine;
    machine.Apply(FirstEntry(1, command));
    checker.Applied(machine);
  }
  EXPECT_THAT(checker.violation(), StartsWith("state machine safety"));
}

TEST(Checker, CatchesPromisesThatAreNotSynced) {
  const Address self{{1}, {1}};
  Disk disk({});
  disk.Write(HardState{{1}, self.replica});
  disk.Write(FirstEntry(1, "a"));
  for (const Message::Body& body : std::initializer_list<Message::Body>{
           AppendAccepted{{1}}, VoteGranted{}, VoteRequest{Ballot::kElection}}) {
    Checker checker;
    checker.Sent({self, self, {1}, body}, disk);
    EXPECT_THAT(checker.violation(), StartsWith("durability"));
  }
  Checker checker;
  checker.FirstCommitted({{1}, {1}}, {&disk});
  EXPECT_THAT(checker.violation(), StartsWith("durability"));
}

}  // namespace
}  // namespace roundel::raft
