#include "base/interruption.h"

#include <atomic>
#include <csignal>

namespace roundel {
namespace {

std::atomic<bool> was_interrupted = false;

}  // namespace

void DeferInterruption() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { was_interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

absl::Status InterruptionStatus() {
  return was_interrupted ? absl::CancelledError("interrupted") : absl::OkStatus();
}

}  // namespace roundel
