#include "bench/driver.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

namespace roundel::bench {
namespace {

using Outcome = Answer::Outcome;
using Verb = Request::Verb;

constexpr Duration kProgressInterval = 1s;
// gRPC rounds a wait to whole milliseconds twice, so it can wake us this late.
constexpr Duration kTimerSlack = 2ms;
constexpr Duration kPauseAfterThrottle = 2ms;

Request PutOf(uint64_t key, Generator& generator) {
  return {.verb = Verb::kPut, .key = key, .value = generator.NextValue()};
}

Request FirstRequestOf(const Operation& operation, Generator& generator, Slot slot, size_t slots) {
  switch (operation.kind) {
    case Kind::kUpdate:
    case Kind::kInsert:
    case Kind::kIndexedUpdate:
      return PutOf(operation.key, generator);
    case Kind::kScan:
      return {.verb = Verb::kScan, .key = operation.key, .length = operation.length};
    case Kind::kTransact:
      // Each slot has keys of its own, so that none is cancelled by a conflict.
      return {.verb = Verb::kTransact,
              .key = operation.key - operation.key % (2 * slots) + 2 * slot,
              .value = generator.NextValue()};
    case Kind::kAdd:
      return {.verb = Verb::kAdd};
    case Kind::kRead:
    case Kind::kReadModifyWrite:
      break;
  }
  return {.verb = Verb::kGet, .key = operation.key};
}

uint64_t PlannedOperations(const Pace& pace) {
  if (pace.rate == 0) return pace.max_operations;
  const double scheduled = std::max(1.0, std::round(pace.rate * Seconds(pace.duration)));
  return std::min(pace.max_operations, static_cast<uint64_t>(scheduled));
}

class Driver {
 public:
  Driver(Target& target, Generator& generator, const Pace& pace, bool eventual)
      : target_(target),
        generator_(generator),
        pace_(pace),
        eventual_(eventual),
        planned_(PlannedOperations(pace)),
        begin_(target.Now()),
        last_start_(begin_ + pace.duration + (scheduled() ? pace.grace : 0s)),
        flights_(pace.slots),
        free_slots_(pace.slots) {
    std::iota(free_slots_.begin(), free_slots_.end(), 0);
  }

  Tally Run(const std::function<void(const Tally&)>& progress) {
    Tally total;
    Instant now = begin_;
    while (HasMoreToStart(now) || free_slots_.size() < flights_.size()) {
      while (HasMoreToStart(now) && !free_slots_.empty() && Due(started_) <= now) Start();

      Instant wake = begin_ + total.elapsed + kProgressInterval;
      if (HasMoreToStart(now) && !free_slots_.empty()) wake = std::min(wake, Due(started_));
      const std::optional<Answer> answer = target_.Receive(wake);
      now = target_.Now();
      if (answer) OnAnswer(*answer, now);

      recent_.elapsed = now - begin_ - total.elapsed;
      if (recent_.elapsed >= kProgressInterval) {
        progress(recent_);
        total.Merge(std::exchange(recent_, {}));
      }
    }
    total.Merge(recent_);
    if (scheduled()) {
      total.unsent = planned_ - started_;
      // The last operation's share of the schedule counts, though it may have ended sooner.
      total.elapsed = std::max(total.elapsed, Due(started_) - begin_);
    }
    return total;
  }

 private:
  struct Flight {
    Operation operation;
    Instant timed_from;
    bool has_write_left = false;
  };

  bool scheduled() const { return pace_.rate > 0; }
  bool HasMoreToStart(Instant now) const { return started_ < planned_ && now < last_start_; }

  Instant Due(uint64_t index) const {
    if (!scheduled()) return begin_;
    return begin_ + Duration(std::llround(static_cast<double>(index) * 1e9 / pace_.rate));
  }

  // A wait for a slot is the target's doing. The coarseness of our own timer is not.
  Instant TimedFrom(Instant due) const {
    if (!scheduled()) return target_.Now();
    return due < last_full_ ? due : std::min(target_.Now(), due + kTimerSlack);
  }

  void Start() {
    const Slot slot = free_slots_.back();
    free_slots_.pop_back();
    const Operation operation = generator_.Next();
    const Request request = FirstRequestOf(operation, generator_, slot, pace_.slots);
    flights_[slot] = {.operation = operation,
                      .timed_from = TimedFrom(Due(started_++)),
                      .has_write_left = operation.kind == Kind::kReadModifyWrite};
    target_.Send(slot, request);
  }

  void OnAnswer(const Answer& answer, Instant now) {
    Flight& flight = flights_[answer.slot];
    const Operation& operation = flight.operation;
    recent_.read_units += answer.read_units;
    recent_.write_units += answer.write_units;

    const bool may_lag = eventual_ && operation.key >= generator_.preloaded_keys();
    const bool succeeded =
        answer.outcome == Outcome::kDone || (answer.outcome == Outcome::kNoItem && may_lag);
    if (succeeded && std::exchange(flight.has_write_left, false)) {
      target_.Send(answer.slot, PutOf(operation.key, generator_));
      return;
    }

    if (succeeded) {
      recent_.latency_by_kind[static_cast<size_t>(operation.kind)].Add(now - flight.timed_from);
    } else if (answer.outcome == Outcome::kThrottled) {
      ++recent_.throttled;
    } else if (answer.outcome == Outcome::kNoItem) {
      recent_.CountError("MissingItem", fmt::format("no item under {}", KeyText(operation.key)));
    } else {
      recent_.CountError(answer.error, answer.message);
    }
    generator_.Finished(operation, succeeded);
    if (free_slots_.empty()) last_full_ = now;
    free_slots_.push_back(answer.slot);
  }

  Target& target_;
  Generator& generator_;
  const Pace pace_;
  const bool eventual_;
  const uint64_t planned_;
  const Instant begin_;
  const Instant last_start_;

  std::vector<Flight> flights_;
  std::vector<Slot> free_slots_;
  uint64_t started_ = 0;
  Instant last_full_;  // When every slot was last in use.
  Tally recent_;       // Since progress was last reported.
};

}  // namespace

Tally Drive(Target& target, Generator& generator, const Pace& pace, bool eventual,
            const std::function<void(const Tally&)>& progress) {
  return Driver(target, generator, pace, eventual).Run(progress);
}

absl::Status Preload(Target& target, Generator& generator, size_t slots, Duration patience,
                     const std::function<void(uint64_t)>& progress) {
  const uint64_t keys = generator.preloaded_keys();
  std::vector<uint64_t> key_in(std::min<uint64_t>(slots, keys));
  uint64_t next_key = 0;
  const auto send = [&](Slot slot, uint64_t key) {
    key_in[slot] = key;
    target.Send(slot, PutOf(key, generator));
  };
  for (Slot slot = 0; slot < key_in.size(); ++slot) send(slot, next_key++);

  Instant last_success = target.Now();
  Instant next_report = last_success + kProgressInterval;
  for (uint64_t done = 0; done < keys;) {
    const std::optional<Answer> answer = target.Receive(next_report);
    const Instant now = target.Now();
    if (now >= next_report) {
      progress(done);
      next_report = now + kProgressInterval;
    }
    if (!answer) continue;

    if (answer->outcome == Outcome::kDone) {
      ++done;
      last_success = now;
      if (next_key < keys) send(answer->slot, next_key++);
    } else if (answer->outcome == Outcome::kThrottled && now < last_success + patience) {
      std::this_thread::sleep_for(kPauseAfterThrottle);
      send(answer->slot, key_in[answer->slot]);
    } else {
      return absl::AbortedError(fmt::format("preloading stopped after {} of {} items: {}: {}", done,
                                            keys, answer->error, answer->message));
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::bench
