// Finds, along a backup's chain, the objects from which its tables are made again.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "encryption/key.h"
#include "roundel/v1/backup.pb.h"
#include "transfer/storage.h"

namespace roundel::backup {

struct ChainObject {
  // From the root of the destination.
  std::string name;
  bool changes = false;
  v1::BackupObject listed;
  std::optional<encryption::Key> key;
};

struct SavedTable {
  v1::TableDescription description;
  // In the order in which they are to be loaded: its items, and then each later backup's changes.
  std::vector<ChainObject> objects;
};

struct RecordCounts {
  uint64_t items = 0;
  uint64_t changes = 0;
};
RecordCounts CountRecords(const std::vector<SavedTable>& tables);

// The newest backup that was finished. It may be damaged: an older one is never quietly taken in
// its place.
absl::StatusOr<std::string> NewestBackupIn(transfer::Storage& destination);
// These tables of the backup, or all of them if there are no `names`. It reads only manifests.
// `keys` are as for ReadTrustedManifest.
absl::StatusOr<std::vector<SavedTable>> FindSavedTables(transfer::Storage& destination,
                                                        const std::string& backup,
                                                        const std::vector<std::string>& names,
                                                        const encryption::Keys& keys);
// Reads every object through, and names one that is missing or damaged.
absl::Status CheckObjects(transfer::Storage& destination, const std::vector<SavedTable>& tables);

}  // namespace roundel::backup
