#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "base/loop.h"
#include "net/descriptor.h"

namespace roundel::net {

class Watcher {
 public:
  virtual ~Watcher() = default;

  // Something has changed for a socket; `events` are epoll's. It may destroy any watcher.
  virtual void OnReady(uint32_t events) = 0;
};

// One thread for sockets, timers and logic, so that they need no hand-off. Until Start and after
// Stop, the thread that made the loop may use it as if it were the loop's own.
//
// Waits are rounded up to whole milliseconds, so an idle loop runs a timer that much late.
class SocketLoop final : public Loop {
 public:
  // A timer that waits for longer than `slack` may run that much late, to share another's wake-up.
  explicit SocketLoop(Duration slack = {});
  ~SocketLoop() override;

  void Start();
  // Waits for the thread to end, after which nothing runs. Not for the loop's own thread.
  void Stop();
  // Stops, and destroys the work that never ran.
  void DropWork();

  // Whether the caller is on this loop's thread.
  bool IsCurrent() const;

  // `watcher` hears of each change once, so it must read or write until the socket would block.
  void Watch(const Descriptor& socket, Watcher& watcher);
  void Unwatch(const Descriptor& socket, const Watcher& watcher);

  // Within one piece of work it stands still, for 10 ms at most.
  Instant Now() const override;
  WallTime WallClock() const override;
  uint64_t Random() override { return random_(); }
  void Post(Work work) override;
  void Defer(Work work) override;
  void After(Duration delay, Work work) override;

 private:
  struct Timer {
    Instant earliest;
    Instant due;
    uint64_t order;
    Work work;

    bool operator>(const Timer& other) const {
      return due != other.due ? due > other.due : order > other.order;
    }
  };

  struct ClockReading {
    Instant now;
    Duration tick;
  };

  void Run();
  void AwaitOrSleep();
  void Await(Duration patience);
  void Dispatch();
  bool SetAsleep(bool wanted);
  void Wake(std::unique_lock<std::mutex> lock);
  void RunPosted();
  void RunTimers();
  void RunDeferred();
  void RunTaken();

  const Duration slack_;
  Descriptor epoll_;
  Descriptor bell_;
  std::array<epoll_event, 128> events_{};
  std::span<epoll_event> collected_;
  std::mt19937_64 random_;
  std::vector<Work> deferred_;
  std::vector<Work> taken_;    // What is being run; a member so that it keeps its capacity.
  std::vector<Timer> timers_;  // A heap, soonest first.
  uint64_t timers_made_ = 0;
  mutable std::optional<ClockReading> reading_;  // Within the piece of work that is running.

  std::mutex mu_;
  std::vector<Work> posted_;            // Guarded by mu_.
  bool asleep_ = false;                 // Guarded by mu_. Cleared by whoever wakes the loop.
  std::atomic<bool> stopping_ = false;  // Written under mu_.

  std::thread thread_;
};

}  // namespace roundel::net
