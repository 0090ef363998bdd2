#pragma once

#include <cstdint>
#include <vector>

#include "base/time.h"

namespace roundel::bench {

// Counts durations of any size in buckets that are less than 1% wide. An empty one reports zeros.
class Histogram {
 public:
  void Add(Duration duration);
  void Merge(const Histogram& other);

  // A duration that at least `percent` of those added do not exceed: the top of their bucket.
  Duration Percentile(double percent) const;
  Duration Mean() const;
  Duration max() const { return max_; }
  uint64_t count() const { return count_; }

 private:
  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  double sum_nanos_ = 0;
  Duration max_{};
};

}  // namespace roundel::bench
