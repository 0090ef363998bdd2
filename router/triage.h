#pragma once

#include <algorithm>
#include <cstddef>

#include "base/time.h"

namespace roundel::router {

// Picks out the requests of one operation that would be answered too late. Under overload every
// request waits until little of its time is left, so running them all would answer none. It passes
// everything while deadlines are being met.
class Triage {
 public:
  // Whether to refuse a request that has `left` of its time, while so many others are in flight.
  bool IsHopeless(Instant now, Duration left, size_t in_flight) const {
    return now < wary_until_ && in_flight > kFewInFlight &&
           left < std::min(kMargin * usual_, kAlwaysEnough);
  }

  void NoteSuccess(Duration taken) { usual_ += (taken - usual_) / kSamples; }
  void NoteMissedDeadline(Instant now) { wary_until_ = now + kWariness; }

 private:
  // A request and its answer also wait where the router cannot see: in gRPC and in the client.
  static constexpr int kMargin = 6;
  static constexpr Duration kAlwaysEnough = 1s;
  // So many always run, which keeps `usual_` current.
  static constexpr size_t kFewInFlight = 64;
  static constexpr int kSamples = 64;
  static constexpr Duration kWariness = 5s;

  Duration usual_{};  // A moving average.
  Instant wary_until_ = Instant::min();
};

}  // namespace roundel::router
