#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "base/loop.h"

namespace grpc {
class Alarm;
class CompletionQueue;
}  // namespace grpc

namespace roundel::net {

// What a tag on a GrpcLoop's queue points to. Each operation ends in exactly one of the two calls,
// and either may delete the object.
class Completion {
 public:
  virtual ~Completion() = default;

  // The operation has ended. Runs on the loop.
  virtual void Done(bool ok) = 0;
  // The operation has ended after the loop stopped: free what it held, and start no other.
  virtual void Discard() {}

  // What to give gRPC. A derived class's `this` may be another address.
  void* tag() { return this; }
};

// One thread that drives one gRPC completion queue, so that I/O, timers and logic need no hand-off.
// Until Start, the thread that made the loop may use it as if it were the loop's own.
//
// gRPC rounds its waits up to whole milliseconds, so an idle loop runs a timer up to 2 ms late. It
// also has one epoll set for the process, which waiting threads take turns to poll: every further
// queue that is waited on costs hand-offs, so make no more loops than there are cores to use.
class GrpcLoop final : public Loop {
 public:
  // A loop for clients. A GrpcServer makes its own.
  GrpcLoop();
  explicit GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue);
  // Drains.
  ~GrpcLoop() override;

  void Start();
  // Waits for the thread to end, after which no work or Done runs. Not for the loop's own thread.
  void Stop();
  // Stops, discards every tag, and destroys the work that never ran. It waits for the operations
  // on the queue, so cancel them first.
  void Drain();

  // Every tag must be a Completion::tag().
  grpc::CompletionQueue& queue() { return *queue_; }
  // Whether the caller is on this loop's thread.
  bool IsCurrent() const;

  Instant Now() const override;
  WallTime WallClock() const override;
  uint64_t Random() override { return random_(); }
  void Post(Work work) override;
  void Defer(Work work) override;
  void After(Duration delay, Work work) override;

 private:
  struct Timer {
    Instant due;
    uint64_t order;
    Work work;

    bool operator>(const Timer& other) const {
      return due != other.due ? due > other.due : order > other.order;
    }
  };

  void Run();
  bool HandleEvent();
  bool FallAsleep();
  void Wake(std::unique_lock<std::mutex> lock);
  bool TakeAlarm(const void* tag);
  void RunPosted();
  void RunTimers();
  void RunDeferred();
  void RunTaken();

  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::unique_ptr<grpc::Alarm> alarm_;
  std::mt19937_64 random_;
  std::vector<Work> deferred_;
  std::vector<Work> taken_;    // What is being run; a member so that it keeps its capacity.
  std::vector<Timer> timers_;  // A heap, soonest first.
  uint64_t timers_made_ = 0;
  bool drained_ = false;

  std::mutex mu_;
  std::vector<Work> posted_;             // Guarded by mu_.
  bool asleep_ = false;                  // Guarded by mu_.
  std::atomic<bool> stopping_ = false;   // Written under mu_.
  std::atomic<bool> alarm_set_ = false;  // Set under mu_; cleared when the alarm leaves the queue.

  std::thread thread_;
};

}  // namespace roundel::net
