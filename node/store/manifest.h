// RocksDB's MANIFEST: a log of edits to the set of table files. Private to this folder.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace rocksdb {
class Env;
class FileSystem;
}  // namespace rocksdb

namespace roundel::store {

// Where the table files end and the write-ahead logs take over. Writes go by sequence number.
struct Manifest {
  size_t families = 0;
  // The replay skips logs with a lower number. After a start, until every family has been flushed,
  // this is no log's number, and the first log begins with the write after `all_flushed`.
  uint64_t first_log = 0;
  // Every write up to this one is in a table file.
  uint64_t all_flushed = 0;
  // No later write is.
  uint64_t last_flushed = 0;
};

// Reads the one that CURRENT names in RocksDB's `folder`. It may have lost edits at its end.
absl::StatusOr<Manifest> ReadManifest(rocksdb::Env& env, const std::string& folder);

// Wraps `files` so that RocksDB 7.8 can read any MANIFEST that is written. When a later one cuts a
// table file within a deleted range, it may give the file's bound a type of key that 7.8 takes for
// corruption. No option prevents that, so the type is changed on its way to the disk.
std::shared_ptr<rocksdb::FileSystem> KeepManifestPortable(
    const std::shared_ptr<rocksdb::FileSystem>& files);

}  // namespace roundel::store
