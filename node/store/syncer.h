// Private to this folder.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/loop.h"
#include "node/store/folder.h"

namespace rocksdb {
class DB;
}

namespace roundel::store {

// The thread that syncs RocksDB's log, once for all who asked while it was busy. It syncs once more
// when it is destroyed. Any thread may call it.
class Syncer {
 public:
  Syncer(rocksdb::DB& rocks, DataFolder& folder);
  ~Syncer();

  void Request(Loop& loop, Loop::Work done);
  uint64_t syncs() const { return syncs_; }

 private:
  struct Waiter {
    Loop* loop;
    Loop::Work done;
  };

  void Run();
  bool TakeWaiters(std::vector<Waiter>& taken);
  void SyncLog();

  rocksdb::DB& rocks_;
  DataFolder& folder_;
  uint64_t synced_;
  std::optional<Instant> persist_at_;  // While SYNCED is newer in memory than on disk.
  std::atomic<uint64_t> syncs_ = 0;

  std::mutex mu_;
  std::condition_variable wanted_;
  std::vector<Waiter> waiters_;  // Guarded by mu_.
  bool closing_ = false;         // Guarded by mu_.

  std::thread thread_;
};

}  // namespace roundel::store
