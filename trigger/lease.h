// How a copy's own thread tells a shard's worker whether it may go on.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/time.h"

namespace roundel::trigger {

inline Instant Now() { return std::chrono::steady_clock::now(); }

// Says whether it slept for the whole time.
inline bool SleepUnlessStopped(Duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// Any thread may call any method.
class Lease {
 public:
  // While it is, no other copy has the shard, if the clocks run at about the same rate.
  bool held() const { return Now() < expires_.load(); }
  // Whether the worker may begin another call of the function.
  bool wanted() const { return held() && !unwanted_.stop_requested(); }
  // Is stopped by Release and by Lose.
  std::stop_token unwanted() const { return unwanted_.get_token(); }

  void Renew(Instant expires) { expires_ = expires; }
  // The worker is to finish the call that is under way, and save its checkpoint.
  void Release() { unwanted_.request_stop(); }
  // The worker is to end that call at once.
  void Lose() {
    expires_ = Instant::min();
    Release();
  }

 private:
  std::atomic<Instant> expires_ = Instant::min();
  std::stop_source unwanted_;
};

}  // namespace roundel::trigger
