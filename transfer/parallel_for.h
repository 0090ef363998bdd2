#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <stop_token>

#include "base/status.h"
#include "transfer/worker_group.h"

namespace roundel::transfer {

// Calls `work(index, thread, stop)` for each index below `count`, on up to `threads` threads that
// are numbered from zero. The first failure stops the rest, and is returned.
template <typename Work>
absl::Status ParallelFor(size_t count, size_t threads, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto share = [&](size_t thread, const std::stop_token& stop) {
    for (size_t index = next++; index < count && !stop.stop_requested(); index = next++) {
      RETURN_IF_ERROR(work(index, thread, stop));
    }
    return absl::OkStatus();
  };
  return WorkerGroup(std::min(count, threads), share).Join();
}

}  // namespace roundel::transfer
