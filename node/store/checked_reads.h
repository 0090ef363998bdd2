// Finds the faults of reads where they arise. Private to this folder.
//
// RocksDB cannot be relied on to pass them up. Before 8.5.2, an iterator or a compaction that fails
// to open a file, or to read its first block, may skip the file and report success.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>

namespace rocksdb {
class FileSystem;
class TableFactory;
}  // namespace rocksdb

namespace roundel::store {

// The format of a table file: the newest that RocksDB 7.8 reads.
inline constexpr uint32_t kTableFormatVersion = 5;

// Is called on the thread that met the fault, before RocksDB hears of it.
using FaultHandler = std::function<void(const absl::Status&)>;

// Wraps `files` to report every read that fails, a table file that is missing, a bad footer, and
// every block whose checksum fails. It takes each read of a table for one block, so RocksDB must be
// given no option that makes it read ahead into buffers of its own.
std::shared_ptr<rocksdb::FileSystem> CheckReads(const std::shared_ptr<rocksdb::FileSystem>& files,
                                                FaultHandler on_fault);

// Wraps `tables` to report a file that reads well but is refused, as one that is not the file that
// the MANIFEST names.
std::shared_ptr<rocksdb::TableFactory> CheckTableOpens(
    std::shared_ptr<rocksdb::TableFactory> tables, FaultHandler on_fault);

}  // namespace roundel::store
