#include "bench/driver.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/status.h"

namespace roundel::bench {
namespace {

using Outcome = Answer::Outcome;

// A target on a clock of its own. It answers after a millisecond, except during its stall.
class SimulatedTarget : public Target {
 public:
  void Send(Slot slot, const Request& request) override {
    EXPECT_TRUE(busy_.insert(slot).second) << "slot " << slot << " is in use";
    most_in_flight = std::max(most_in_flight, busy_.size());
    requests.push_back(request);
    const bool stalled = now_ >= stall_from && now_ < stall_until;
    answers_.emplace((stalled ? stall_until : now_) + 1ms, Answer{.slot = slot,
                                                                  .outcome = decide(request),
                                                                  .read_units = 0.5,
                                                                  .error = "Broken",
                                                                  .message = "it broke"});
  }

  std::optional<Answer> Receive(Instant until) override {
    if (answers_.empty() || answers_.begin()->first > until + oversleep) {
      now_ = std::max(now_, until + oversleep);
      return std::nullopt;
    }
    auto next = answers_.extract(answers_.begin());
    now_ = next.key();
    busy_.erase(next.mapped().slot);
    return std::move(next.mapped());
  }

  Instant Now() const override { return now_; }

  Instant stall_from;
  Instant stall_until;
  Duration oversleep{};
  std::function<Outcome(const Request&)> decide = [](const Request& /*request*/) {
    return Outcome::kDone;
  };

  std::vector<Request> requests;
  size_t most_in_flight = 0;

 private:
  Instant now_;
  std::multimap<Instant, Answer> answers_;
  std::set<Slot> busy_;
};

class DriverTest : public testing::Test {
 protected:
  static constexpr uint64_t kKeys = 10;

  Tally Apply(std::string_view workload, const Pace& pace, bool eventual = false) {
    Generator generator(*Workload::Find(workload, ""), kKeys, 8, 1);
    return Drive(target_, generator, pace, eventual,
                 [&](const Tally& recent) { progress_.push_back(recent.Latency().count()); });
  }

  absl::Status Load(size_t slots) {
    Generator generator(*Workload::Find("get", ""), kKeys, 8, 1);
    return Preload(target_, generator, slots, 20ms, [](uint64_t /*done*/) {});
  }

  void Stall(Duration from, Duration until) {
    target_.stall_from = Instant(from);
    target_.stall_until = Instant(until);
  }

  SimulatedTarget target_;
  std::vector<uint64_t> progress_;
};

TEST_F(DriverTest, ClosedLoopKeepsEverySlotBusyUntilTimeIsUp) {
  const Tally tally = Apply("get", {.slots = 4, .duration = 2500ms});
  EXPECT_EQ(target_.most_in_flight, 4);
  EXPECT_EQ(tally.elapsed, 2500ms);
  EXPECT_DOUBLE_EQ(tally.Throughput(), 4000);
  EXPECT_EQ(tally.Latency().max(), 1ms);
  EXPECT_EQ(tally.read_units, 5000);
  EXPECT_THAT(progress_, testing::ElementsAre(3997, 4000));
}

TEST_F(DriverTest, StopsAtTheCount) {
  EXPECT_EQ(Apply("put", {.slots = 4, .duration = 1h, .max_operations = 7}).Latency().count(), 7);
  const Tally paced = Apply("put", {.rate = 10, .duration = 1h, .max_operations = 7});
  EXPECT_EQ(paced.elapsed, 700ms);
  EXPECT_EQ(paced.unsent, 0);
  EXPECT_EQ(target_.requests.size(), 14);
}

TEST_F(DriverTest, FixedRateIsKept) {
  const Tally tally = Apply("get", {.slots = 4, .rate = 250, .duration = 4s});
  EXPECT_EQ(target_.most_in_flight, 1);
  EXPECT_DOUBLE_EQ(tally.Throughput(), 250);
  EXPECT_EQ(tally.Latency().max(), 1ms);
}

TEST_F(DriverTest, ClosedLoopAllButHidesAStall) {
  Stall(4s, 6s);
  const Histogram latency = Apply("get", {.slots = 4, .duration = 10s}).Latency();
  EXPECT_LT(latency.Percentile(99.9), 2ms);
  EXPECT_EQ(latency.max(), 2001ms);
}

TEST_F(DriverTest, FixedRateChargesAStallToEveryOperationThatItDelayed) {
  Stall(4s, 6s);
  const Histogram latency = Apply("get", {.slots = 4, .rate = 100, .duration = 10s}).Latency();
  // A fifth of the operations fell due in the stall, evenly, and waited for what was left of it.
  EXPECT_EQ(latency.count(), 1000);
  EXPECT_LT(latency.Percentile(75), 2ms);
  EXPECT_NEAR(Seconds(latency.Percentile(90)), 1.0, 0.05);
  EXPECT_NEAR(Seconds(latency.Percentile(99)), 1.9, 0.05);
}

TEST_F(DriverTest, AStallAtTheEndIsChargedToo) {
  Stall(9s, 11s);
  const Tally tally = Apply("get", {.slots = 4, .rate = 100, .duration = 10s, .grace = 5s});
  EXPECT_EQ(tally.Latency().count(), 1000);
  EXPECT_NEAR(Seconds(tally.Latency().Percentile(95)), 1.5, 0.05);
}

TEST_F(DriverTest, ARateOutOfReachEndsInTimeAndReportsTheRest) {
  const Tally tally = Apply("get", {.slots = 1, .rate = 5000, .duration = 1s, .grace = 1s});
  EXPECT_EQ(tally.elapsed, 2s);
  EXPECT_EQ(tally.Latency().count(), 2000);
  EXPECT_EQ(tally.unsent, 3000);
}

TEST_F(DriverTest, OnlyTheTimersOwnLatenessIsForgiven) {
  const Pace pace{.slots = 4, .rate = 10, .duration = 1s};
  target_.oversleep = 2ms;
  EXPECT_EQ(Apply("get", pace).Latency().max(), 1ms);
  target_.oversleep = 50ms;
  EXPECT_EQ(Apply("get", pace).Latency().max(), 49ms);
}

TEST_F(DriverTest, ReadModifyWriteIsTwoRequestsTimedAsOne) {
  const Tally tally = Apply("f", {.duration = 1h, .max_operations = 100});
  const Histogram& both = tally.latency_by_kind[static_cast<size_t>(Kind::kReadModifyWrite)];
  EXPECT_EQ(both.Mean(), 2ms);
  ASSERT_EQ(target_.requests.size(), 100 + both.count());
  for (size_t i = 1; i < target_.requests.size(); ++i) {
    if (target_.requests[i].verb != Request::Verb::kPut) continue;
    EXPECT_EQ(target_.requests[i - 1].verb, Request::Verb::kGet);
    EXPECT_EQ(target_.requests[i - 1].key, target_.requests[i].key);
  }
}

TEST_F(DriverTest, CountsEachOutcomeApartAndRetriesNone) {
  target_.decide = [&](const Request& /*request*/) {
    return static_cast<Outcome>(target_.requests.size() % 4);
  };
  const Tally tally = Apply("get", {.duration = 1h, .max_operations = 4000}, /*eventual=*/true);
  EXPECT_EQ(target_.requests.size(), 4000);
  EXPECT_EQ(tally.Latency().count(), 1000);
  EXPECT_EQ(tally.throttled, 1000);
  EXPECT_EQ(tally.Failed(), 2000);
  EXPECT_EQ(tally.errors.at("MissingItem").count, 1000);
  EXPECT_EQ(tally.errors.at("Broken").first_message, "it broke");
}

TEST_F(DriverTest, OnlyAnEventualReadMayMissANewItem) {
  target_.decide = [](const Request& request) {
    const bool misses = request.verb == Request::Verb::kGet && request.key >= kKeys;
    return misses ? Outcome::kNoItem : Outcome::kDone;
  };
  EXPECT_EQ(Apply("d", {.duration = 1s}, /*eventual=*/true).Failed(), 0);
  EXPECT_GT(Apply("d", {.duration = 1s}, /*eventual=*/false).Failed(), 0);
}

TEST_F(DriverTest, PreloadWritesEveryKeyDespiteThrottling) {
  std::vector<uint64_t> written;
  target_.decide = [&](const Request& request) {
    if (target_.requests.size() % 3 == 0) return Outcome::kThrottled;
    written.push_back(request.key);
    return Outcome::kDone;
  };
  EXPECT_TRUE(Load(4).ok());
  EXPECT_THAT(written, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST_F(DriverTest, PreloadGivesUpOnAFailureOrOnEndlessThrottling) {
  for (const Outcome outcome : {Outcome::kFailed, Outcome::kThrottled}) {
    target_.decide = [&](const Request& request) {
      return request.key < 3 ? Outcome::kDone : outcome;
    };
    EXPECT_EQ(MessageOf(Load(1)), "preloading stopped after 3 of 10 items: Broken: it broke");
  }
}

}  // namespace
}  // namespace roundel::bench
