#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "node/store/store.h"

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

inline constexpr uint64_t kMinMemoryBytes = uint64_t{64} << 20;

struct RocksOptions {
  static double RandomScale();

  // For the block cache and the memtables together. At least kMinMemoryBytes.
  uint64_t memory_bytes = uint64_t{1} << 30;
  // How much of their share the memtables use. Replicas take the same writes, so with equal
  // memtables a whole quorum would flush at one moment.
  double memtable_scale = RandomScale();
  // The machine's own, unless a test supplies one.
  std::shared_ptr<rocksdb::FileSystem> file_system;
};

// The Store of a real node: one RocksDB in a data folder.
//
// Destroying it syncs what was written and answers the syncs that wait, so the loops given to Sync
// must outlive it; they may have stopped.
class RocksStore : public Store {
 public:
  // Makes the folder if it is missing or empty. An error is one line that says what to do.
  static absl::StatusOr<std::unique_ptr<RocksStore>> Open(const std::string& folder,
                                                          const RocksOptions& options = {});
  // For a folder that Open has found damaged, with DataLoss. It then opens as an empty one.
  static absl::Status SetDataAside(const std::string& folder);
};

}  // namespace roundel::store
