// The backups that a folder or a bucket's prefix holds. None of this needs a cluster.
// docs/backups.md gives the format.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/time.h"
#include "roundel/v1/backup.pb.h"
#include "transfer/storage.h"

namespace roundel::backup {

struct BackupSummary {
  enum class State : uint8_t {
    // Every object that it needs is there with the right size, also in the backups that it follows.
    kGood,
    // It is being taken or deleted, or that was cut short.
    kUnfinished,
    kDamaged,
  };

  // Its folder in the destination, such as 20270101T023500.123456Z. Names sort by time. A backup of
  // format 1 is the destination itself, and its name is empty.
  std::string name;
  State state = State::kGood;
  // What is wrong with a damaged one.
  std::string problem;
  // The moment that it holds.
  int64_t time_unix_micros = 0;
  // The backup that it builds on. Empty if it is a full one.
  std::string follows;
  // The fingerprint of its key. Empty if it is not encrypted.
  std::string encryption_key;
  std::vector<std::string> tables;
  // Of its own objects: whole items, changes to earlier ones, and their compressed size.
  uint64_t items = 0;
  uint64_t changes = 0;
  uint64_t bytes = 0;
  // From TakeBackup: it finished an earlier attempt, and so holds that one's moment.
  bool resumed = false;
};

// Of a finished backup. It is good as far as its manifest can tell.
BackupSummary SummaryOf(const std::string& name, const v1::BackupManifest& manifest);

// The names of the backups, oldest first, whatever their states.
absl::StatusOr<std::vector<std::string>> BackupNamesIn(transfer::Storage& destination);
// Looks only at the backup's own objects, and not at those that it follows.
absl::StatusOr<BackupSummary> InspectBackup(transfer::Storage& destination,
                                            const std::string& name);

// The last of the `names` that is not unfinished. If there is none, the summary says unfinished.
absl::StatusOr<BackupSummary> InspectLastFinished(transfer::Storage& destination,
                                                  const std::vector<std::string>& names);

// Oldest first. It reads each manifest, but no items.
absl::StatusOr<std::vector<BackupSummary>> ListBackups(transfer::Storage& destination);

// If this is cut short the backup is unfinished. `keep_going` is as in BackupOptions.
absl::Status DeleteBackup(transfer::Storage& destination, const std::string& name,
                          const std::function<absl::Status()>& keep_going = {});

// Deletes the backups that are more than `keep` older than the newest good one, and unfinished ones
// that are older than it at all, and returns their names. It spares whatever a kept backup follows.
// No clock is read, so a run of failed backups deletes nothing. `keep_going` is as in
// BackupOptions.
absl::StatusOr<std::vector<std::string>> ApplyRetention(
    transfer::Storage& destination, Duration keep,
    const std::function<absl::Status()>& keep_going = {});

}  // namespace roundel::backup
