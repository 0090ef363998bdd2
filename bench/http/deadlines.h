#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "bench/target.h"

namespace roundel::bench {

// When the calls in flight run out of time. All have the same timeout, so a queue keeps the order.
class Deadlines {
 public:
  Deadlines(Duration timeout, size_t slots) : timeout_(timeout), by_slot_(slots) {}

  void Begin(Slot slot, Instant now) {
    by_slot_[slot] = now + timeout_;
    queue_.emplace_back(now + timeout_, slot);
  }
  void End(Slot slot) { by_slot_[slot].reset(); }

  // How long to wait at most, for one who would wait `until` then.
  Instant Limit(Instant until) const {
    return queue_.empty() ? until : std::min(until, queue_.front().first);
  }

  // Calls `on_expiry` once with the slot of each call that is overdue.
  void Expire(Instant now, auto on_expiry) {
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto [deadline, slot] = queue_.front();
      if (by_slot_[slot] != deadline) continue;
      if (deadline > now) break;
      on_expiry(slot);
    }
  }

 private:
  const Duration timeout_;
  std::vector<std::optional<Instant>> by_slot_;
  std::deque<std::pair<Instant, Slot>> queue_;  // Some are of calls that have ended.
};

}  // namespace roundel::bench
