// Private to this folder.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "node/store/database.h"
#include "node/store/store.h"

namespace roundel::store {

// The thread that gives the space of deleted ranges back. Left alone, RocksDB does so only when
// later writes cause compactions there, and a replica that has moved away gets no more writes.
// It does the same for a table that has lost much of itself row by row, as a history does. It also
// clears away the marks of deleted keys where cursors have to step over many.
class Reclaimer {
 public:
  explicit Reclaimer(const Database& database);
  ~Reclaimer();

  // Any thread may call these three. The first is for a range that has been deleted.
  void Add(Range range);
  // By the prefix of their table.
  using Counts = std::map<std::string_view, uint64_t>;
  void AddDeletedRows(const Counts& counts);
  void AddTombstones(Range range);

 private:
  using Ranges = std::map<std::string, std::string>;

  struct Losses {
    uint64_t rows = 0;
    Instant last;
  };

  void Note(Ranges& ranges, Range range);
  void Run();
  void CompactThinnedTables(std::unique_lock<std::mutex>& lock);
  // Of all the files that overlap it.
  uint64_t EntriesAround(const Range& range) const;
  uint64_t BytesIn(const Range& range) const;

  const Database& database_;
  std::atomic<bool> closing_ = false;
  std::mutex mu_;
  std::condition_variable wanted_;
  Ranges deleted_;     // Guarded by mu_.
  Ranges tombstones_;  // Guarded by mu_.
  // By a table's prefix, since it was last compacted; and those to be looked at. Guarded by mu_.
  std::map<std::string, Losses, std::less<>> losses_;
  std::set<std::string> thinned_;
  std::thread thread_;
};

}  // namespace roundel::store
