// How RocksDB is laid out, tuned and opened. Private to this folder.
#pragma once

#include <absl/status/statusor.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>

#include <atomic>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "node/store/checked_reads.h"
#include "node/store/disk_timer.h"
#include "node/store/faults.h"
#include "node/store/folder.h"
#include "node/store/replay.h"
#include "node/store/rocks_store.h"

namespace roundel::store {

// An open RocksDB with its three column families. Items have one. Raft's log has another, so that
// its entries die in the memtable and no other read meets its range tombstones. The rest share the
// third.
class Database {
 public:
  // Recovers the longest prefix of writes that the folder holds. If that lacks one that was synced,
  // it fails and leaves the data as it found it.
  static absl::StatusOr<std::unique_ptr<Database>> Open(DataFolder& folder,
                                                        const RocksOptions& settings);
  // The same, but it changes nothing, and table files may be damaged or missing. Only rocks() and
  // FamilyOf() may be used, and it starts no thread.
  static absl::StatusOr<std::unique_ptr<Database>> OpenReadOnly(const DataFolder& folder,
                                                                const RocksOptions& settings,
                                                                const FaultHandler& on_failed_read);
  ~Database();

  rocksdb::DB& rocks() const { return *rocks_; }
  std::span<rocksdb::ColumnFamilyHandle* const> families() const { return families_; }
  rocksdb::ColumnFamilyHandle* FamilyOf(std::string_view key) const;

  // Ends the process unless `status` is OK, and marks the folder if it is damaged.
  void Require(const rocksdb::Status& status, std::string_view attempt) const;

  void Write(rocksdb::WriteBatch& batch);
  // Waits until the files that overlap the range, or its end, are compacted to the last level. That
  // seals the memtable, and a second sealed one counts as congestion, so ask IsFlushing first.
  void Compact(const Range& range, rocksdb::BottommostLevelCompaction last_level,
               std::atomic<bool>& cancelled) const;
  // Of the key's family, or of any.
  bool IsFlushing(std::string_view key) const;
  bool IsFlushing() const;
  // Whether a family is close to the point where RocksDB would make writes wait.
  bool congested() const;
  const DiskTimer& disk_timer() const { return disk_timer_; }
  void LendCache(uint64_t bytes);
  // Since it was opened.
  uint64_t compactions() const;

 private:
  class Watcher;

  Database(const DataFolder& folder, const RocksOptions& settings,
           const FaultHandler& on_failed_read);

  std::shared_ptr<Faults> faults_;
  DiskTimer disk_timer_;
  std::unique_ptr<rocksdb::Env> env_;
  rocksdb::DBOptions options_;
  const uint64_t cache_bytes_;
  std::shared_ptr<rocksdb::Cache> cache_;
  std::vector<rocksdb::ColumnFamilyDescriptor> layout_;
  Replay replay_;
  std::shared_ptr<Watcher> watcher_;
  std::unique_ptr<rocksdb::DB> rocks_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
};

}  // namespace roundel::store
