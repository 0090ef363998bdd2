#include "bench/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"

namespace roundel::bench {
namespace {

// A bucket holds the values that agree in their leading one and the seven bits after it.
constexpr uint64_t kBucketsPerDoubling = 128;

size_t BucketOf(uint64_t nanos) {
  const uint64_t dropped_bits = std::bit_width(nanos / (2 * kBucketsPerDoubling));
  return dropped_bits * kBucketsPerDoubling + (nanos >> dropped_bits);
}

uint64_t TopOf(size_t bucket) {
  const uint64_t dropped_bits = std::max<uint64_t>(bucket / kBucketsPerDoubling, 1) - 1;
  const uint64_t kept_bits = bucket - dropped_bits * kBucketsPerDoubling;
  return ((kept_bits + 1) << dropped_bits) - 1;
}

}  // namespace

void Histogram::Add(Duration duration) {
  CHECK(duration >= 0ns, "time ran backwards");
  const size_t bucket = BucketOf(duration.count());
  if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
  ++buckets_[bucket];
  ++count_;
  sum_nanos_ += static_cast<double>(duration.count());
  max_ = std::max(max_, duration);
}

void Histogram::Merge(const Histogram& other) {
  buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
  for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
  count_ += other.count_;
  sum_nanos_ += other.sum_nanos_;
  max_ = std::max(max_, other.max_);
}

Duration Histogram::Percentile(double percent) const {
  const double rank = std::max(1.0, percent * static_cast<double>(count_) / 100);
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (static_cast<double>(seen) >= rank) return std::min(max_, Duration(TopOf(bucket)));
  }
  return max_;
}

Duration Histogram::Mean() const {
  return Duration(count_ == 0 ? 0 : std::llround(sum_nanos_ / static_cast<double>(count_)));
}

}  // namespace roundel::bench
