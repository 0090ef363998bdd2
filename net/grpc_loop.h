#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "net/socket_loop.h"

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

// A loop that also drives a gRPC completion queue.
//
// gRPC has one epoll set for the process, which waiting threads take turns to poll: every further
// queue that is waited on costs hand-offs, so make no more loops than there are cores to use. Nor
// does it let other sockets into that set. So the loop polls its own while it is busy, and while
// it sleeps in the queue, a sentry thread watches them.
class GrpcLoop final : public SocketLoop {
 public:
  GrpcLoop();
  explicit GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue);
  // Drains.
  ~GrpcLoop() override;

  // Stops, discards every tag, and destroys the work that never ran. It waits for the operations
  // on the queue, so cancel them first.
  void Drain();

  // Every tag must be a Completion::tag().
  grpc::CompletionQueue& queue() { return *queue_; }

 private:
  void Await(Duration patience) override;
  bool Dispatch() override;
  void Interrupt(std::unique_lock<std::mutex> lock) override;

  bool AwaitQueue(Duration patience);
  bool TakeAlarm(const void* tag);
  void PostSentry(bool on_duty);
  void RunSentry();

  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::unique_ptr<grpc::Alarm> alarm_;
  std::atomic<bool> alarm_set_ = false;  // Until it leaves the queue.
  Completion* completed_ = nullptr;
  bool completed_ok_ = false;
  bool queue_yielded_ = false;
  unsigned polls_ = 0;

  Descriptor sentry_epoll_;
  Descriptor sentry_dismissal_;
  std::thread sentry_;
};

}  // namespace roundel::net
