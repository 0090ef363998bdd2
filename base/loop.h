#pragma once

#include <absl/functional/any_invocable.h>

#include <cstdint>

#include "base/time.h"

namespace roundel {

// An event loop, and the only source of time and randomness for the logic that runs on it. A real
// loop is a thread; simulated loops all share one thread and one seed.
//
// Work runs one piece at a time and never inside the call that scheduled it. Once a loop has
// stopped it runs nothing more, so an object that lives as long as its loop runs may capture
// `this`. Only Post may be called from another thread.
class Loop {
 public:
  using Work = absl::AnyInvocable<void()>;

  virtual ~Loop() = default;

  virtual Instant Now() const = 0;
  virtual WallTime WallClock() const = 0;
  virtual uint64_t Random() = 0;

  // Runs `work` soon. Work posted by one thread runs in order.
  virtual void Post(Work work) = 0;
  // Runs `work` after the events that are ready now, before the loop sleeps. This is how batches
  // form without a timer.
  virtual void Defer(Work work) = 0;
  virtual void After(Duration delay, Work work) = 0;
};

}  // namespace roundel
