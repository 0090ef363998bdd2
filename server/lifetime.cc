#include "server/lifetime.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "base/resources.h"

namespace roundel::server {
namespace {

// Not SIGTERM, since an operator's would merge with it, and be lost on resuming.
constexpr int kFailureSignal = SIGUSR2;

sigset_t EndingSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, kFailureSignal);
  return signals;
}

}  // namespace

Lifetime::Lifetime() {
  const sigset_t signals = EndingSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A server outlives whatever reads its output.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseOpenFileLimit();
}

void Lifetime::Fail(absl::Status why) {
  const std::lock_guard lock(mu_);
  failure_.Update(std::move(why));
  kill(getpid(), kFailureSignal);
}

void Lifetime::Resume() {
  const std::lock_guard lock(mu_);
  failure_ = absl::OkStatus();
  ended_ = false;
}

bool Lifetime::Await(const std::function<bool()>& ready) {
  const sigset_t signals = EndingSignals();
  // Most waits take a few milliseconds, but a router's for its cluster may take for ever.
  timespec pause{.tv_nsec = 200'000};
  while (!ended_ && !ready()) {
    ended_ = sigtimedwait(&signals, nullptr, &pause) > 0;
    pause.tv_nsec = std::min(pause.tv_nsec + (pause.tv_nsec / 8), 5'000'000L);
  }
  return !ended_;
}

absl::Status Lifetime::AwaitEnd() {
  const sigset_t signals = EndingSignals();
  while (!ended_) ended_ = sigwaitinfo(&signals, nullptr) > 0;
  const std::lock_guard lock(mu_);
  return failure_;
}

}  // namespace roundel::server
