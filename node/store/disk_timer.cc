#include "node/store/disk_timer.h"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <utility>

namespace roundel::store {
namespace {

constexpr Duration kFromKernelCache = 25us;
constexpr Duration kFromFastDisk = 200us;
// A read that has only lost its core looks slow too, so this many from the kernel's cache outweigh
// it.
constexpr int kVote = 16;
constexpr int kScoreOfSlowDisk = 16 * kVote;

thread_local bool thread_is_ignored = false;

int VoteOf(Duration taken) {
  if (taken < kFromKernelCache) return -1;
  return taken < kFromFastDisk ? -kVote : kVote;
}

class TimedTable final : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  TimedTable(std::unique_ptr<rocksdb::FSRandomAccessFile> file, DiskTimer& timer)
      : FSRandomAccessFileOwnerWrapper(std::move(file)), timer_(timer) {}

  rocksdb::IOStatus Read(uint64_t offset, size_t size, const rocksdb::IOOptions& options,
                         rocksdb::Slice* bytes, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    const Instant began = std::chrono::steady_clock::now();
    rocksdb::IOStatus status = target()->Read(offset, size, options, bytes, scratch, debug);
    if (!thread_is_ignored) {
      const Instant now = std::chrono::steady_clock::now();
      timer_.NoteRead(now - began, now);
    }
    return status;
  }

 private:
  DiskTimer& timer_;
};

class TimingFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  TimingFileSystem(const std::shared_ptr<rocksdb::FileSystem>& files, DiskTimer& timer)
      : FileSystemWrapper(files), timer_(timer) {}

  const char* Name() const override { return "TimeReads"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& name,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewRandomAccessFile(name, options, file, debug);
    if (status.ok()) *file = std::make_unique<TimedTable>(std::move(*file), timer_);
    return status;
  }

 private:
  DiskTimer& timer_;
};

}  // namespace

std::shared_ptr<rocksdb::FileSystem> DiskTimer::Watch(
    const std::shared_ptr<rocksdb::FileSystem>& files) {
  return std::make_shared<TimingFileSystem>(files, *this);
}

void DiskTimer::IgnoreThisThread() { thread_is_ignored = true; }

// Threads that race here lose each other's votes, which an estimate can bear.
void DiskTimer::NoteRead(Duration taken, Instant now) {
  const int score = std::max(score_.load(std::memory_order_relaxed) + VoteOf(taken), 0);
  score_.store(score < kScoreOfSlowDisk ? score : 0, std::memory_order_relaxed);
  if (score >= kScoreOfSlowDisk) slow_until_ = now + kVerdictLasts;
}

}  // namespace roundel::store
