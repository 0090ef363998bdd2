// What it takes for RocksDB's write-ahead log to keep a prefix. Private to this folder.
//
// RocksDB begins a new log file with every memtable, without syncing the last, and at recovery
// replays whatever it can read. Left alone, it would bring back a write without an earlier one.
#pragma once

#include <rocksdb/wal_filter.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

// Wraps `files` so that a log file's bytes stay in memory until it is synced. RocksDB syncs those
// files oldest first, so none gets a byte before the last is whole on disk. A write also makes no
// system call, and unlike with manual_wal_flush, waits for no lock that is held across one.
// Flushing a memtable syncs its log, which bounds the memory. A file ends in zeros, which RocksDB's
// reader takes for padding.
std::shared_ptr<rocksdb::FileSystem> HoldWalUntilSync(
    const std::shared_ptr<rocksdb::FileSystem>& files);

// Ends a replay at the first write that does not follow the one before it. RocksDB's reader takes
// zeros, such as a page that never reached the disk, for padding, and reads on past them.
class StopAtGap final : public rocksdb::WalFilter {
 public:
  // If there was a gap: no later sequence number than this was replayed.
  std::optional<uint64_t> stopped_after() const { return stopped_after_; }

  const char* Name() const override { return "StopAtGap"; }
  WalProcessingOption LogRecordFound(unsigned long long log_number, const std::string& file,
                                     const rocksdb::WriteBatch& batch,
                                     rocksdb::WriteBatch* replacement, bool* replaced) override;

 private:
  std::optional<uint64_t> expected_;
  std::optional<uint64_t> stopped_after_;
};

}  // namespace roundel::store
