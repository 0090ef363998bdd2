#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "base/time.h"

namespace roundel {

// A line on standard error that shows how far a long job has come, until it is destroyed. It draws
// nothing unless standard error is a terminal, and notes may be printed meanwhile. Any thread may
// call any method.
//
//   importing [#########...........]  45%  452,000 items  21,500/s  0:26 left
class Progress {
 public:
  // `total` is the job's work in any unit, such as bytes, and may be an estimate. If it is zero
  // there is no bar, only the count. Without a label it counts and draws nothing.
  Progress(std::string label, uint64_t total, std::string noun = "item");

  // Counts `items` more items, which were `work` of the total.
  void Advance(uint64_t items, uint64_t work) {
    items_ += items;
    work_ += work;
  }

  uint64_t items() const { return items_; }
  // As in "452,000 items in 21.0 s".
  std::string Summary() const;

 private:
  std::string Line() const;
  void DrawUntil(const std::stop_token& stop) const;

  const std::string label_;
  const uint64_t total_;
  const std::string noun_;
  const Instant start_ = std::chrono::steady_clock::now();
  std::atomic<uint64_t> items_ = 0;
  std::atomic<uint64_t> work_ = 0;
  std::jthread painter_;
};

// As in "1 item" and "1,200 items".
std::string Counted(uint64_t count, const std::string& noun);

}  // namespace roundel
