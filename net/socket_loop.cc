#include "net/socket_loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <functional>
#include <utility>

#include "base/check.h"
#include "base/threads.h"
#include "net/core_chooser.h"

namespace roundel::net {
namespace {

// Deferred work often defers more: a batch is made, then framed, then written. This many rounds
// run back to back, without a poll between them.
constexpr int kDeferredRounds = 4;
constexpr Duration kLongestSleep = 1h;

thread_local const SocketLoop* current_loop = nullptr;

std::mt19937_64 SeededGenerator() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

// It moves every 1 to 10 ms.
Duration KernelTick() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1s + time.tv_nsec * 1ns;
}

// OpenSSL writes to sockets without MSG_NOSIGNAL.
void BlockBrokenPipes() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

SocketLoop::SocketLoop(Duration slack)
    : slack_(slack),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      bell_(eventfd(0, EFD_CLOEXEC)),
      random_(SeededGenerator()) {
  // Each ring is an edge, so the bell need never be read.
  epoll_event ring{.events = EPOLLIN | EPOLLET, .data = {.ptr = nullptr}};
  CHECK(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, bell_.get(), &ring) == 0, "too many open files");
}

SocketLoop::~SocketLoop() { DropWork(); }

void SocketLoop::Start() {
  CHECK(!thread_.joinable() && !stopping_, "a loop starts once");
  thread_ = std::thread([this] { Run(); });
}

void SocketLoop::Stop() {
  CHECK(!IsCurrent(), "a loop cannot wait for itself");
  std::unique_lock lock(mu_);
  stopping_ = true;
  Wake(std::move(lock));
  if (thread_.joinable()) thread_.join();
}

void SocketLoop::DropWork() {
  Stop();
  posted_.clear();
  std::exchange(deferred_, {});
  std::exchange(timers_, {});
}

void SocketLoop::Watch(const Descriptor& socket, Watcher& watcher) {
  epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET,
                     .data = {.ptr = &watcher}};
  CHECK(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &wanted) == 0,
        "the kernel has no room to watch a socket");
}

void SocketLoop::Unwatch(const Descriptor& socket, const Watcher& watcher) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
  for (epoll_event& event : collected_) {
    if (event.data.ptr == &watcher) event.data.ptr = nullptr;
  }
}

bool SocketLoop::IsCurrent() const { return current_loop == this; }

// One piece of work may serve dozens of requests, each of which asks a dozen times. The coarse
// clock is far cheaper to read, and tells when the work has run for long.
Instant SocketLoop::Now() const {
  if (!IsCurrent()) return std::chrono::steady_clock::now();
  const Duration tick = KernelTick();
  if (!reading_ || reading_->tick != tick) reading_ = {std::chrono::steady_clock::now(), tick};
  return reading_->now;
}

WallTime SocketLoop::WallClock() const { return std::chrono::system_clock::now(); }

void SocketLoop::Post(Work work) {
  std::unique_lock lock(mu_);
  if (stopping_) return;
  posted_.push_back(std::move(work));
  Wake(std::move(lock));
}

void SocketLoop::Defer(Work work) { deferred_.push_back(std::move(work)); }

void SocketLoop::After(Duration delay, Work work) {
  const Instant earliest = std::chrono::steady_clock::now() + delay;  // Now() may lag.
  timers_.push_back({.earliest = earliest,
                     .due = delay > slack_ ? earliest + slack_ : earliest,
                     .order = timers_made_++,
                     .work = std::move(work)});
  std::ranges::push_heap(timers_, std::greater<>());
}

void SocketLoop::Await(Duration patience) {
  const auto timeout =
      static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience) / 1ms);
  const int count =
      epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()), timeout);
  reading_.reset();
  collected_ = std::span(events_).first(std::max(count, 0));
}

void SocketLoop::Dispatch() {
  for (const epoll_event& event : collected_) {
    if (event.data.ptr != nullptr) static_cast<Watcher*>(event.data.ptr)->OnReady(event.events);
    reading_.reset();
  }
  collected_ = {};
}

void SocketLoop::Wake(std::unique_lock<std::mutex> lock) {
  if (!std::exchange(asleep_, false)) return;
  // The woken thread may take this one's core, and must not then wait for the lock.
  lock.unlock();
  eventfd_write(bell_.get(), 1);
}

// The thread sleeps when idle. Napping instead gains 5% at most.
void SocketLoop::Run() {
  current_loop = this;
  WakeWithoutPreempting();
  BlockBrokenPipes();
  CoreChooser cores;
  while (!stopping_) {
    AwaitOrSleep();
    Dispatch();
    RunPosted();
    RunTimers();
    RunDeferred();
    cores.Review(Now(), Random());
  }
}

// Sleeps only if there is nothing else to do.
void SocketLoop::AwaitOrSleep() {
  if (!deferred_.empty() || !SetAsleep(true)) {
    Await(Duration::zero());
    return;
  }
  Await(timers_.empty() ? kLongestSleep
                        : std::clamp(timers_.front().due - Now(), Duration::zero(), kLongestSleep));
  SetAsleep(false);
}

bool SocketLoop::SetAsleep(bool wanted) {
  const std::lock_guard lock(mu_);
  asleep_ = wanted && posted_.empty() && !stopping_;
  return asleep_;
}

void SocketLoop::RunPosted() {
  {
    const std::lock_guard lock(mu_);
    taken_.swap(posted_);
  }
  RunTaken();
}

void SocketLoop::RunTimers() {
  if (timers_.empty()) return;
  const Instant now = Now();
  while (!timers_.empty() && timers_.front().earliest <= now) {
    std::ranges::pop_heap(timers_, std::greater<>());
    taken_.push_back(std::move(timers_.back().work));
    timers_.pop_back();
  }
  RunTaken();
}

void SocketLoop::RunDeferred() {
  for (int round = 0; round < kDeferredRounds && !deferred_.empty(); ++round) {
    taken_.swap(deferred_);
    RunTaken();
  }
}

void SocketLoop::RunTaken() {
  for (Work& work : taken_) {
    work();
    reading_.reset();
  }
  taken_.clear();
}

}  // namespace roundel::net
