#include "net/grpc_loop.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/check.h"
#include "base/threads.h"

namespace roundel::net {
namespace {

// Deferred work waits for at most this many events, however many more are ready.
constexpr int kEventsPerTurn = 256;
// Deferred work often defers more: a batch is made, then framed, then written. This many rounds
// run back to back, without a poll between them.
constexpr int kDeferredRounds = 4;

constexpr void* kAlarmTag = nullptr;

thread_local const GrpcLoop* current_loop = nullptr;

std::mt19937_64 SeededGenerator() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

}  // namespace

GrpcLoop::GrpcLoop() : GrpcLoop(std::make_unique<grpc::CompletionQueue>()) {}

GrpcLoop::GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue)
    : queue_(std::move(queue)),
      alarm_(std::make_unique<grpc::Alarm>()),
      random_(SeededGenerator()) {}

GrpcLoop::~GrpcLoop() { Drain(); }

void GrpcLoop::Start() {
  CHECK(!thread_.joinable() && !stopping_, "a loop starts once");
  thread_ = std::thread([this] { Run(); });
}

void GrpcLoop::Stop() {
  CHECK(!IsCurrent(), "a loop cannot wait for itself");
  std::unique_lock lock(mu_);
  stopping_ = true;
  Wake(std::move(lock));
  if (thread_.joinable()) thread_.join();
}

void GrpcLoop::Drain() {
  Stop();
  if (std::exchange(drained_, true)) return;
  void* tag = nullptr;
  bool ok = false;
  // Another thread may be just about to set the alarm, which a queue that is shut down forbids.
  while (alarm_set_ && queue_->Next(&tag, &ok)) {
    if (!TakeAlarm(tag)) static_cast<Completion*>(tag)->Discard();
  }
  queue_->Shutdown();
  while (queue_->Next(&tag, &ok)) static_cast<Completion*>(tag)->Discard();
  posted_.clear();
  std::exchange(deferred_, {});
  std::exchange(timers_, {});
}

bool GrpcLoop::IsCurrent() const { return current_loop == this; }

Instant GrpcLoop::Now() const { return std::chrono::steady_clock::now(); }

WallTime GrpcLoop::WallClock() const { return std::chrono::system_clock::now(); }

void GrpcLoop::Post(Work work) {
  std::unique_lock lock(mu_);
  if (stopping_) return;
  posted_.push_back(std::move(work));
  Wake(std::move(lock));
}

void GrpcLoop::Defer(Work work) { deferred_.push_back(std::move(work)); }

void GrpcLoop::After(Duration delay, Work work) {
  timers_.push_back({.due = Now() + delay, .order = timers_made_++, .work = std::move(work)});
  std::ranges::push_heap(timers_, std::greater<>());
}

void GrpcLoop::Run() {
  current_loop = this;
  WakeWithoutPreempting();
  int events = 0;  // Since the oldest deferred work was deferred.
  while (!stopping_) {
    const bool more_may_be_ready = HandleEvent();
    RunPosted();
    RunTimers();
    if (deferred_.empty() || (more_may_be_ready && ++events < kEventsPerTurn)) continue;
    events = 0;
    RunDeferred();
  }
}

// Sleeps for an event only if there is nothing else to do. Returns whether one came.
bool GrpcLoop::HandleEvent() {
  const bool sleeps = deferred_.empty() && FallAsleep();
  gpr_timespec deadline = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (sleeps) {
    deadline = timers_.empty()
                   ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                   : gpr_time_from_nanos((timers_.front().due - Now()).count(), GPR_TIMESPAN);
  }
  void* tag = nullptr;
  bool ok = false;
  const bool came = queue_->AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT;
  if (sleeps) {
    const std::lock_guard lock(mu_);
    asleep_ = false;
  }
  if (came && !TakeAlarm(tag)) static_cast<Completion*>(tag)->Done(ok);
  return came;
}

bool GrpcLoop::FallAsleep() {
  const std::lock_guard lock(mu_);
  asleep_ = posted_.empty() && !stopping_;
  return asleep_;
}

void GrpcLoop::Wake(std::unique_lock<std::mutex> lock) {
  if (!asleep_ || alarm_set_.exchange(true)) return;
  // The woken thread may take this one's core, and must not then wait for the lock.
  lock.unlock();
  // An alarm that is already due joins the queue at once, without gRPC's timer thread.
  alarm_->Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), kAlarmTag);
}

bool GrpcLoop::TakeAlarm(const void* tag) {
  if (tag == kAlarmTag) alarm_set_ = false;
  return tag == kAlarmTag;
}

void GrpcLoop::RunPosted() {
  {
    const std::lock_guard lock(mu_);
    taken_.swap(posted_);
  }
  RunTaken();
}

void GrpcLoop::RunTimers() {
  if (timers_.empty()) return;
  const Instant now = Now();
  while (!timers_.empty() && timers_.front().due <= now) {
    std::ranges::pop_heap(timers_, std::greater<>());
    taken_.push_back(std::move(timers_.back().work));
    timers_.pop_back();
  }
  RunTaken();
}

void GrpcLoop::RunDeferred() {
  for (int round = 0; round < kDeferredRounds && !deferred_.empty(); ++round) {
    taken_.swap(deferred_);
    RunTaken();
  }
}

void GrpcLoop::RunTaken() {
  for (Work& work : taken_) work();
  taken_.clear();
}

}  // namespace roundel::net
