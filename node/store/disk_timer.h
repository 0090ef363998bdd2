// Private to this folder.
#pragma once

#include <atomic>
#include <memory>

#include "base/time.h"

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

// Tells whether so many reads wait so long for the disk that it pays to prefetch them. Handing a
// read to another thread costs about as much as a fast disk takes. Any thread may call it.
class DiskTimer {
 public:
  static constexpr Duration kVerdictLasts = 5s;

  // Wraps `files` to note each read of a table file. The result must not outlive this.
  std::shared_ptr<rocksdb::FileSystem> Watch(const std::shared_ptr<rocksdb::FileSystem>& files);
  // For a thread of background work, whose reads nobody waits for, and which often loses its core.
  static void IgnoreThisThread();
  void NoteRead(Duration taken, Instant now);

  bool slow(Instant now) const { return now < slow_until_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int> score_ = 0;
  std::atomic<Instant> slow_until_ = Instant::min();
};

}  // namespace roundel::store
