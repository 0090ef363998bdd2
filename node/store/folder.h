// What a data folder holds besides RocksDB's files. Private to this folder.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace rocksdb {
class Env;
class FileLock;
class RandomRWFile;
}  // namespace rocksdb

namespace roundel::store {

// A data folder of this format, locked for as long as the object lasts. It holds:
//
//   FORMAT    "roundel data format 1\n", written first.
//   LOCK      Empty.
//   rocksdb/  The data.
//   DAMAGED   Empty. A checksum has failed, so the data is not opened again.
//   damaged/  The data that was last set aside.
//   SYNCED    A sequence number of RocksDB's, then its complement, in eight bytes each. Every write
//             up to it has been synced. The file is made last, when the database exists.
//
// SYNCED is what tells a log whose unsynced tail was torn, which is routine, from one that has lost
// what was promised. It may lag behind the truth but is never ahead of it.
class DataFolder {
 public:
  // Makes the folder if it is missing or empty.
  static absl::StatusOr<std::unique_ptr<DataFolder>> Open(rocksdb::Env& env, std::string path);
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;
  ~DataFolder();

  std::string database_path() const { return path_ + "/rocksdb"; }

  // Whether its file system has less than a fifth of its space left, and less than 1 GiB.
  bool NearlyFull() const;

  // Any thread may call it. If it fails, the damage is found again.
  void MarkDamaged() const;
  // Makes the folder as good as new, and keeps the data under another name.
  absl::Status SetDataAside();

  // Nothing if the making of the folder has yet to finish.
  absl::StatusOr<std::optional<uint64_t>> ReadSynced() const;
  // Writes SYNCED durably, and opens it for the two calls below.
  absl::Status ResetSynced(uint64_t sequence);
  // Overwrites it in the page cache.
  absl::Status AdvanceSynced(uint64_t sequence);
  absl::Status PersistSynced();

 private:
  DataFolder(rocksdb::Env& env, std::string path, rocksdb::FileLock* lock);

  rocksdb::Env& env_;
  std::string path_;
  rocksdb::FileLock* lock_;
  std::unique_ptr<rocksdb::RandomRWFile> synced_;
};

}  // namespace roundel::store
