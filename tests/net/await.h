#pragma once

#include <future>
#include <thread>

#include "base/loop.h"

namespace roundel::net {

// Polls until `holds` does. The patience only ends a test that would otherwise hang.
template <typename Condition>
bool Eventually(Condition holds) {
  const Instant deadline = std::chrono::steady_clock::now() + 60s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

// Runs `work` on a running loop and waits for its result.
template <typename Work>
auto RunOn(Loop& loop, Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  loop.Post(std::move(task));
  return result.get();
}

}  // namespace roundel::net
