#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace roundel::transfer {

// Threads that each do a share of one job. The first to fail asks the others to stop.
class WorkerGroup {
 public:
  using Share = std::function<absl::Status(size_t member, const std::stop_token& stop)>;

  WorkerGroup(size_t size, Share share) : share_(std::move(share)) {
    for (size_t member = 0; member < size; ++member) {
      threads_.emplace_back([this, member] { Report(share_(member, stop_token())); });
    }
  }
  ~WorkerGroup() { stop_.request_stop(); }

  std::stop_token stop_token() const { return stop_.get_token(); }
  // The first failure so far.
  absl::Status status() const {
    const std::lock_guard lock(mutex_);
    return status_;
  }
  absl::Status Join() {
    threads_.clear();
    return status();
  }

 private:
  void Report(const absl::Status& status) {
    if (status.ok()) return;
    const std::lock_guard lock(mutex_);
    status_.Update(status);
    stop_.request_stop();
  }

  Share share_;
  std::stop_source stop_;
  mutable std::mutex mutex_;
  absl::Status status_;  // Guarded by mutex_.
  std::vector<std::jthread> threads_;
};

}  // namespace roundel::transfer
