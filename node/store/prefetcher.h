// Private to this folder.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/loop.h"
#include "node/store/database.h"
#include "node/store/store.h"

namespace roundel::store {

// The threads that read rows into the block cache, so that a slow disk holds up no loop and can
// have many reads under way. They start when they are first needed. Any thread may call it.
class Prefetcher {
 public:
  explicit Prefetcher(const Database& database) : database_(database) {}
  // Drops the requests that have not begun.
  ~Prefetcher();

  // These are as in Store.
  bool IsCached(const Read& read) const { return Touch(read, rocksdb::kBlockCacheTier); }
  void Prefetch(const Read& read, Loop& loop, Loop::Work done);

 private:
  struct Request {
    Read read;
    Loop* loop;
    Loop::Work done;
  };

  // Reads from no further than `tier`, and says whether that was enough.
  bool Touch(const Read& read, rocksdb::ReadTier tier) const;
  void Run();
  std::optional<Request> Take();

  const Database& database_;

  std::mutex mu_;
  std::condition_variable wanted_;
  // All guarded by mu_.
  std::deque<Request> requests_;
  std::vector<std::thread> threads_;
  size_t idle_threads_ = 0;
  bool closing_ = false;
};

}  // namespace roundel::store
