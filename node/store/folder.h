// What a data folder holds besides RocksDB's files. Private to this folder.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "encryption/key.h"

namespace rocksdb {
class Env;
class FileLock;
class FileSystem;
class RandomRWFile;
}  // namespace rocksdb

namespace roundel::store {

// Release 0.1.0 would take encrypted files for damaged ones, and refuses this format.
inline constexpr uint32_t kEncryptedFormat = 2;

// A data folder, locked for as long as the object lasts. docs/disk-format.md lists its files.
//
// SYNCED is what tells a log whose unsynced tail was torn, which is routine, from one that has lost
// what was promised. It may lag behind the truth but is never ahead of it. It is made last, when
// the database exists.
class DataFolder {
 public:
  // Makes the folder if it is missing or empty. It opens a damaged one too. `files` may be null.
  static absl::StatusOr<std::unique_ptr<DataFolder>> Open(
      std::string path, const std::shared_ptr<rocksdb::FileSystem>& files);
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;
  ~DataFolder();

  std::string path() const { return path_; }
  std::string database_path() const;
  std::string aside_path() const;

  // Finds the data key with one of the operator's `keys`, or makes one if there are keys and the
  // folder has none. A wrong or missing key is FailedPrecondition, and changes nothing.
  // `at_any_format` is as in RocksOptions.
  absl::Status Unlock(const encryption::Keys& keys, bool at_any_format);
  // In place of that, for a copy whose data is to replace the original's.
  void ShareKeyOf(const DataFolder& original) { data_key_ = original.data_key_; }
  // What RocksDB's files are to be read and written through.
  std::shared_ptr<rocksdb::FileSystem> database_files() const;

  // The rest of this group is for an encrypted folder, and for one thread.
  // Of the keys that open it.
  const std::vector<std::string>& fingerprints() const { return fingerprints_; }
  // Makes these the keys that open it, all at once. One of them must do so already.
  absl::Status Rewrap(const encryption::Keys& keys);
  // Replaces a plain file in aside_path() with an encrypted one.
  absl::Status EncryptSetAside(const std::filesystem::path& file) const;

  // Any thread may call these two.
  uint32_t format() const { return format_; }
  absl::Status RaiseFormat(uint32_t format);

  // Whether its file system has less than a fifth of its space left, and less than 1 GiB.
  bool NearlyFull() const;

  // Any thread may call it. If it fails, the damage is found again.
  void MarkDamaged() const;
  absl::Status CheckUnmarked() const;
  // Makes the folder as good as new, and keeps the data under another name.
  absl::Status SetDataAside();

  // Where a data folder may be made whose data is to replace this one's.
  std::string copy_path() const;
  absl::Status CheckRoomForCopy() const;
  // The copy must be closed.
  absl::Status AdoptCopy();
  void DiscardCopy();

  // Nothing if the making of the folder has yet to finish. DataLoss if FORMAT or SYNCED is lost.
  absl::StatusOr<std::optional<uint64_t>> ReadSynced() const;
  // Writes SYNCED durably, and opens it for the two calls below.
  absl::Status ResetSynced(uint64_t sequence);
  // Overwrites it in the page cache.
  absl::Status AdvanceSynced(uint64_t sequence);
  absl::Status PersistSynced();

 private:
  DataFolder(std::unique_ptr<rocksdb::Env> env, std::filesystem::path path, rocksdb::FileLock* lock,
             uint32_t format);

  absl::Status WriteKeys(const encryption::Keys& keys);
  absl::Status FinishAdopting();
  absl::Status MoveDataAside();
  // These are on disk when they return.
  absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);
  absl::Status Remove(const std::filesystem::path& name);

  std::unique_ptr<rocksdb::Env> env_;
  std::filesystem::path path_;
  rocksdb::FileLock* lock_;
  std::mutex raising_;
  std::atomic<uint32_t> format_;  // Written under raising_.
  std::unique_ptr<rocksdb::RandomRWFile> synced_;
  std::optional<encryption::Key> data_key_;
  std::vector<std::string> fingerprints_;
};

}  // namespace roundel::store
