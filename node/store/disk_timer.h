// Private to this folder.
#pragma once

#include <algorithm>
#include <atomic>

#include "base/time.h"

namespace roundel::store {

// Tells whether so many reads wait so long for the disk that it pays to prefetch them. Handing a
// read to another thread costs about as much as a fast disk takes. Any thread may call it.
class DiskTimer {
 public:
  // Prefetched reads are not timed, since a busy machine keeps those threads waiting however fast
  // the disk is. So the verdict lapses after this long, and a few reads must renew it.
  static constexpr Duration kVerdictLasts = 5s;

  bool slow(Instant now) const { return now < slow_until_.load(std::memory_order_relaxed); }

  // For a read that the block cache could not serve. Threads that race here lose each other's
  // votes, which an estimate can bear.
  void NoteRead(Duration for_each_block, Instant now) {
    const int score = std::max(score_.load(std::memory_order_relaxed) + VoteOf(for_each_block), 0);
    score_.store(score < kScoreOfSlowDisk ? score : 0, std::memory_order_relaxed);
    if (score >= kScoreOfSlowDisk) slow_until_ = now + kVerdictLasts;
  }

 private:
  static constexpr Duration kFromKernelCache = 25us;
  static constexpr Duration kFromFastDisk = 200us;
  // A read that has only lost its core looks slow too, so one in sixteen is not enough.
  static constexpr int kVote = 16;
  static constexpr int kScoreOfSlowDisk = 16 * kVote;

  static int VoteOf(Duration time) {
    if (time < kFromKernelCache) return -1;
    return time < kFromFastDisk ? -kVote : kVote;
  }

  std::atomic<int> score_ = 0;
  std::atomic<Instant> slow_until_ = Instant::min();
};

}  // namespace roundel::store
