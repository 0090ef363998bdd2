#include "net/grpc_loop.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <sys/eventfd.h>

#include <utility>

#include "base/check.h"
#include "base/threads.h"
#include "net/cork.h"

namespace roundel::net {
namespace {

// The sockets wait for at most this many completions, however many more are ready.
constexpr unsigned kCompletionsPerPoll = 64;

constexpr void* kAlarmTag = nullptr;

void Control(const Descriptor& epoll, int operation, const Descriptor& watched, uint32_t events) {
  epoll_event wanted{.events = events, .data = {.fd = watched.get()}};
  CHECK(epoll_ctl(epoll.get(), operation, watched.get(), &wanted) == 0, "too many open files");
}

}  // namespace

GrpcLoop::GrpcLoop() : GrpcLoop(std::make_unique<grpc::CompletionQueue>()) {}

GrpcLoop::GrpcLoop(std::unique_ptr<grpc::CompletionQueue> queue)
    : queue_(std::move(queue)),
      alarm_(std::make_unique<grpc::Alarm>()),
      sentry_epoll_(epoll_create1(EPOLL_CLOEXEC)),
      sentry_dismissal_(eventfd(0, EFD_CLOEXEC)) {
  Control(sentry_epoll_, EPOLL_CTL_ADD, sentry_dismissal_, EPOLLIN);
  Control(sentry_epoll_, EPOLL_CTL_ADD, epoll(), EPOLLONESHOT);
  sentry_ = std::thread([this] { RunSentry(); });
}

GrpcLoop::~GrpcLoop() { Drain(); }

void GrpcLoop::Drain() {
  Stop();
  if (!sentry_.joinable()) return;
  eventfd_write(sentry_dismissal_.get(), 1);
  sentry_.join();
  void* tag = nullptr;
  bool ok = false;
  // Another thread may be just about to set the alarm, which a queue that is shut down forbids.
  while (alarm_set_ && queue_->Next(&tag, &ok)) {
    if (!TakeAlarm(tag)) static_cast<Completion*>(tag)->Discard();
  }
  queue_->Shutdown();
  while (queue_->Next(&tag, &ok)) static_cast<Completion*>(tag)->Discard();
  DropWork();
}

void GrpcLoop::Await(Duration patience) {
  if (AwaitQueue(Duration::zero()) && ++polls_ % kCompletionsPerPoll != 0) return;
  SocketLoop::Await(Duration::zero());
  if (queue_yielded_ || has_collected() || patience == Duration::zero()) return;

  PostSentry(true);
  AwaitQueue(patience);
  PostSentry(false);
  if (completed_ == nullptr) SocketLoop::Await(Duration::zero());
}

bool GrpcLoop::Dispatch() {
  const Cork cork;  // One frame from a node answers many calls.
  SocketLoop::Dispatch();
  if (completed_ != nullptr) std::exchange(completed_, nullptr)->Done(completed_ok_);
  return queue_yielded_;
}

void GrpcLoop::Interrupt(std::unique_lock<std::mutex> lock) {
  if (alarm_set_.exchange(true)) return;
  lock.unlock();
  // An alarm that is already due joins the queue at once, without gRPC's timer thread.
  alarm_->Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), kAlarmTag);
}

bool GrpcLoop::AwaitQueue(Duration patience) {
  const gpr_timespec deadline = patience == Duration::zero()
                                    ? gpr_inf_past(GPR_CLOCK_MONOTONIC)
                                    : gpr_time_from_nanos(patience.count(), GPR_TIMESPAN);
  void* tag = nullptr;
  queue_yielded_ =
      queue_->AsyncNext(&tag, &completed_ok_, deadline) == grpc::CompletionQueue::GOT_EVENT;
  if (queue_yielded_ && !TakeAlarm(tag)) completed_ = static_cast<Completion*>(tag);
  return queue_yielded_;
}

bool GrpcLoop::TakeAlarm(const void* tag) {
  if (tag == kAlarmTag) alarm_set_ = false;
  return tag == kAlarmTag;
}

void GrpcLoop::PostSentry(bool on_duty) {
  Control(sentry_epoll_, EPOLL_CTL_MOD, epoll(), on_duty ? EPOLLIN | EPOLLONESHOT : EPOLLONESHOT);
}

void GrpcLoop::RunSentry() {
  WakeWithoutPreempting();
  epoll_event event{.data = {.fd = -1}};
  while (event.data.fd != sentry_dismissal_.get()) {
    if (epoll_wait(sentry_epoll_.get(), &event, 1, -1) == 1) Wake();
  }
}

}  // namespace roundel::net
