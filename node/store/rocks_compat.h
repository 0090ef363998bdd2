// What differs between RocksDB 7.8, which Debian 12 has, and later releases. Private to this
// folder.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#include <memory>
#include <string>
#include <vector>

// From 8.0 on, cache.h only names the class.
#if ROCKSDB_MAJOR >= 8
#include <rocksdb/advanced_cache.h>
#endif

namespace roundel::store {

enum class OpenMode { kReadWrite, kReadOnly };

inline rocksdb::Status OpenRocks(OpenMode mode, const rocksdb::DBOptions& options,
                                 const std::string& path,
                                 const std::vector<rocksdb::ColumnFamilyDescriptor>& layout,
                                 std::vector<rocksdb::ColumnFamilyHandle*>& families,
                                 std::unique_ptr<rocksdb::DB>& rocks) {
  const auto open = [&](auto* opened) {
    return mode == OpenMode::kReadOnly
               ? rocksdb::DB::OpenForReadOnly(options, path, layout, &families, opened)
               : rocksdb::DB::Open(options, path, layout, &families, opened);
  };
#if ROCKSDB_MAJOR >= 10
  return open(&rocks);
#else
  rocksdb::DB* opened = nullptr;
  rocksdb::Status status = open(&opened);
  rocks.reset(opened);
  return status;
#endif
}

}  // namespace roundel::store
