// Takes a backup of a cluster's tables into a destination. docs/backups.md is the guide.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backup/destination.h"
#include "client/client.h"
#include "encryption/key.h"

namespace roundel::backup {

struct BackupOptions {
  // If empty, all that the client may see, except those that are being restored or deleted.
  std::vector<std::string> tables;
  // Save only what has changed since the destination's newest backup, of each table for which that
  // can be done. It needs point-in-time recovery on all the tables.
  bool incremental = false;
  // An incremental backup that would make its chain longer than this, in time from the chain's full
  // backup, is a full one instead. Retention can delete only whole chains.
  Duration longest_chain = 7 * 24h;
  // About how much of a table goes into one object, if it has point-in-time recovery.
  uint64_t segment_bytes = uint64_t{64} << 20;
  // Finish the destination's newest backup if it is unfinished and its time can still be read,
  // keeping the segments that it has. Otherwise delete it and begin anew. With this, a backup that
  // fails is left for the next attempt; without, it is deleted.
  bool resume = false;
  // Encrypts the items. A chain has one key, so a new key begins a new chain. Without one, a
  // destination whose newest backup is encrypted is refused.
  std::optional<encryption::Key> key;
  // If set, it is asked between pages, and last of all before each object is written or deleted,
  // from any thread. Its error ends the backup, and is returned.
  std::function<absl::Status()> keep_going;
  // Draw no progress, even on a terminal.
  bool quiet = false;
};

// If all the tables have point-in-time recovery they are read at one time. Otherwise, or if that
// time leaves a table's window meanwhile, they are read from temporary backups in the cluster.
// Either way no transaction is half in the backup. With no tables to back up the error is NotFound.
absl::StatusOr<BackupSummary> TakeBackup(client::Client& client, transfer::Storage& destination,
                                         const BackupOptions& options);

}  // namespace roundel::backup
