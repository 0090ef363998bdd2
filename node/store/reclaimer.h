// Private to this folder.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "node/store/database.h"
#include "node/store/store.h"

namespace roundel::store {

// The thread that gives the space of deleted ranges back. Left alone, RocksDB does so only when
// later writes cause compactions there, and a replica that has moved away gets no more writes.
// It also clears away the marks of deleted keys where cursors have to step over many.
class Reclaimer {
 public:
  explicit Reclaimer(const Database& database);
  ~Reclaimer();

  // Any thread may call these two. The first is for a range that has been deleted.
  void Add(Range range);
  void AddTombstones(Range range);

 private:
  using Ranges = std::map<std::string, std::string>;

  void Note(Ranges& ranges, Range range);
  void Run();
  uint64_t BytesIn(const Range& range) const;
  void Compact(const Range& range, rocksdb::BottommostLevelCompaction last_level);

  const Database& database_;
  std::atomic<bool> closing_ = false;
  std::mutex mu_;
  std::condition_variable wanted_;
  Ranges deleted_;     // Guarded by mu_.
  Ranges tombstones_;  // Guarded by mu_.
  std::thread thread_;
};

}  // namespace roundel::store
