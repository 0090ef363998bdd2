#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

#include "node/raft/options.h"

namespace roundel::raft {

// Says when to campaign. Waits are random, so that one replica usually goes first.
class ElectionTimer {
 public:
  ElectionTimer(const Options& options, uint64_t seed) : options_(options), random_(seed) {
    Restart();
  }

  int elapsed() const { return elapsed_; }

  // Whether the wait is over, in which case the next begins.
  bool Tick() {
    if (++elapsed_ < timeout_) return false;
    Start(std::max(quick_tries_ - 1, 0));
    return true;
  }

  void Restart() { Start(0); }
  // Begins the wait again, as short or as long as before.
  void Extend() { Start(quick_tries_); }
  // Makes the next few waits short, because the leader is probably dead.
  void Hurry() { Start(kQuickTries); }
  // Waits until every other replica has had its turn.
  void StandBack() {
    Restart();
    timeout_ += 2 * options_.max_election_ticks;
  }

 private:
  static constexpr int kQuickTries = 5;
  static constexpr int kMaxQuickTicks = 4;

  void Start(int quick_tries) {
    quick_tries_ = quick_tries;
    elapsed_ = 0;
    timeout_ = quick_tries > 0 ? Draw(1, kMaxQuickTicks)
                               : Draw(options_.min_election_ticks, options_.max_election_ticks);
  }

  // The standard's distributions differ between libraries, and a seed must replay anywhere.
  int Draw(int min, int max) { return min + static_cast<int>(random_() % (max - min + 1)); }

  const Options& options_;
  std::minstd_rand random_;
  int elapsed_ = 0;
  int timeout_ = 0;
  int quick_tries_ = 0;
};

}  // namespace roundel::raft
