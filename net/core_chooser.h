// Keeps a busy loop from waiting for one core while another is idle.
//
// Linux wakes a thread on the core of the thread that woke it, and on a busy machine it does not
// look for an idle one. So loops that wake each other gather on one core, and stay there. A loop
// that merely moves is soon drawn back, so it is bound to the idle core until its load falls.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "base/time.h"

namespace roundel::net {

// How a thread and the cores that it may use have spent a period, as shares of it.
struct CoreUse {
  double running = 0;
  double waiting = 0;
  int core = 0;
  std::map<int, double> idle;  // By core. Empty if that is not known.
};

// The core to which the thread should be bound from now on, if any. `chance` is random.
std::optional<int> ChooseCore(const CoreUse& use, std::optional<int> bound, uint64_t chance);

// Applies ChooseCore to the thread that calls it. Without /proc it does nothing.
class CoreChooser {
 public:
  // Call it between pieces of work. It acts ten times a second.
  void Review(Instant now, uint64_t chance);

 private:
  // What Linux had counted at a time.
  struct Reading {
    Instant at;
    Duration running{};
    Duration waiting{};
    std::map<int, Duration> idle;  // Read only while the thread is kept waiting.
  };

  Reading last_;
  std::optional<int> bound_;
};

}  // namespace roundel::net
