// What it takes for RocksDB's write-ahead log to keep a prefix. Private to this folder.
//
// RocksDB begins a new log file with every memtable, without syncing the last, and at recovery
// replays whatever it can read. Left alone, it would bring back a write without an earlier one.
#pragma once

#include <boost/align/aligned_allocator.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

// Direct writes take whole blocks, from aligned memory.
inline constexpr size_t kWalBlockBytes = 4096;
using WalBlocks = std::basic_string<char, std::char_traits<char>,
                                    boost::alignment::aligned_allocator<char, kWalBlockBytes>>;

// See wal_packing.h.
struct WalPacking {
  // Asked as each log begins. A packed one can always be read.
  std::function<bool()> allowed;
  size_t window = 0;
};

// Wraps `files` so that a log file's bytes stay in memory until it is synced. RocksDB syncs those
// files oldest first, so none gets a byte before the last is whole on disk. A write also makes no
// system call, and unlike with manual_wal_flush, waits for no lock that is held across one.
// Flushing a memtable syncs its log, which bounds the memory. A file ends in zeros, which RocksDB's
// reader takes for padding.
std::shared_ptr<rocksdb::FileSystem> HoldWalUntilSync(
    const std::shared_ptr<rocksdb::FileSystem>& files, WalPacking packing);

}  // namespace roundel::store
