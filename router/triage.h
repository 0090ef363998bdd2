#pragma once

#include <algorithm>
#include <cstddef>

#include "base/time.h"

namespace roundel::router {

// Picks out the requests of one operation that would be answered too late. Under overload every
// request waits until little of its time is left, so running them all would answer none. It passes
// everything until a good share of deadlines has been missed.
class Triage {
 public:
  // Whether a request that has `left` of its time may run. If so, call End when it has.
  bool Begin(Instant now, Duration left) {
    const bool hopeless = now < wary_until_ && running_ >= kAlwaysRunning &&
                          left < std::min(kMargin * usual_, kAlwaysEnough);
    if (!hopeless) ++running_;
    return !hopeless;
  }
  void End() { --running_; }

  void NoteSuccess(Duration taken) {
    usual_ += (taken - usual_) / kSamples;
    missed_ -= missed_ / kSamples;
  }
  void NoteMissedDeadline(Instant now) {
    missed_ += (1 - missed_) / kSamples;
    if (missed_ > kTolerableShare) wary_until_ = now + kWariness;
  }

 private:
  // A request and its answer also wait where the router cannot see: in the kernel and in the
  // client.
  static constexpr int kMargin = 6;
  static constexpr Duration kAlwaysEnough = 1s;
  // These keep `usual_` current.
  static constexpr size_t kAlwaysRunning = 64;
  static constexpr double kTolerableShare = 0.25;
  static constexpr Duration kWariness = 5s;
  static constexpr int kSamples = 64;

  size_t running_ = 0;
  // Two moving averages: how long a success takes, and the share of deadlines that are missed.
  Duration usual_{};
  double missed_ = 0;
  Instant wary_until_ = Instant::min();
};

}  // namespace roundel::router
