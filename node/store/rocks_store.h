#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "encryption/key.h"
#include "node/store/damaged_reader.h"
#include "node/store/store.h"

namespace rocksdb {
class FileSystem;
}

namespace roundel::store {

inline constexpr uint64_t kMinMemoryBytes = uint64_t{64} << 20;

struct RocksOptions {
  static double RandomScale();

  // The node's, of which the block cache and the memtables take 27/32. At least kMinMemoryBytes.
  uint64_t memory_bytes = uint64_t{1} << 30;
  // How much of their share the memtables use. Replicas take the same writes, so with equal
  // memtables a whole quorum would flush at one moment.
  double memtable_scale = RandomScale();
  // With keys, all that is written is encrypted, and what is not yet is rewritten in the
  // background. The store asks for them again and again, and so follows a rotation.
  encryption::KeySource keys;
  // Encrypting raises the format, so by default a folder that has data of format 1 is refused.
  bool encrypt_at_any_format = false;
  // The machine's own, unless a test supplies one.
  std::shared_ptr<rocksdb::FileSystem> file_system;
  // A test may hear here, on any thread, of a fault of the data that would end the process. From
  // then on the store's answers mean nothing.
  std::function<void(const absl::Status&)> on_fault;
};

// The Store of a real node: one RocksDB in a data folder.
//
// Destroying it syncs what was written and answers the syncs that wait, so the loops given to Sync
// and Prefetch must outlive it; they may have stopped.
class RocksStore : public Store {
 public:
  using Copy = std::function<absl::Status(const DamagedReader& from, Store& to)>;

  // Makes the folder if it is missing or empty. An error is one line that says what to do. DataLoss
  // means that the folder is damaged, and it stays so until one of the calls below succeeds.
  static absl::StatusOr<std::unique_ptr<RocksStore>> Open(const std::string& folder,
                                                          const RocksOptions& options = {});

  // Replaces a closed folder's data with what `copy` writes to a new store, and moves the old to
  // damaged/. The format stays. If `copy` fails, nothing changes; after a crash, all or nothing
  // has. It does not call `copy` if a write may be missing or the format is unknown (DataLoss), nor
  // if the disk has no room for a copy (ResourceExhausted).
  static absl::Status Salvage(const std::string& folder, const RocksOptions& options,
                              const Copy& copy);

  // Moves a closed folder's data, damaged or not, to damaged/. It then opens as a new one.
  static absl::Status SetDataAside(const std::string& folder);
};

}  // namespace roundel::store
