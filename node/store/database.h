// How RocksDB is laid out, tuned and opened. Private to this folder.
#pragma once

#include <absl/status/statusor.h>
#include <rocksdb/db.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "node/store/folder.h"
#include "node/store/rocks_store.h"
#include "node/store/wal.h"

namespace roundel::store {

// An open RocksDB with its three column families. Items have one. Raft's log has another, so that
// its entries die in the memtable and no other read meets its range tombstones. The rest share the
// third.
class Database {
 public:
  // Recovers the longest prefix of writes that the folder holds. If that lacks one that was synced,
  // it fails and leaves the data as it found it.
  static absl::StatusOr<std::unique_ptr<Database>> Open(rocksdb::Env& env, DataFolder& folder,
                                                        const RocksOptions& sizes);
  ~Database();

  rocksdb::DB& rocks() const { return *rocks_; }
  std::span<rocksdb::ColumnFamilyHandle* const> families() const { return families_; }
  rocksdb::ColumnFamilyHandle* FamilyOf(std::string_view key) const;

  // Ends the process unless `status` is OK, and marks the folder if it is damaged.
  void Require(const rocksdb::Status& status, std::string_view attempt) const;

  void Write(rocksdb::WriteBatch& batch);
  // Whether a family is close to the point where RocksDB would make writes wait.
  bool congested() const;
  // Since it was opened.
  uint64_t compactions() const;

 private:
  class Watcher;
  using Layout = std::vector<rocksdb::ColumnFamilyDescriptor>;

  static absl::Status CheckRecoverable(rocksdb::DBOptions options, const std::string& path,
                                       const Layout& layout, uint64_t synced);

  StopAtGap gap_;
  std::shared_ptr<Watcher> watcher_;
  rocksdb::DB* rocks_ = nullptr;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
};

}  // namespace roundel::store
