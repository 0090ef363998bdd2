// Decides what a backup is to hold. A plan is a manifest whose objects are still blank.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "backup/take.h"

namespace roundel::backup {

// A restore reads every backup of a chain, and the next backup looks at each.
inline constexpr int kMostBackupsInChain = 500;

// Those that the client may see.
absl::StatusOr<std::vector<std::string>> AllTableNames(client::Client& client);
// The tables that BackupOptions::tables stands for, as they are now.
absl::StatusOr<std::vector<v1::TableDescription>> DescribeTables(
    client::Client& client, const std::vector<std::string>& names);

// Plans to read the tables as of now with ReadTableAt, unless one of them has no point-in-time
// recovery. `earlier` has the names of the destination's backups, oldest first.
absl::StatusOr<std::optional<v1::BackupManifest>> PlanAtOneTime(
    client::Client& client, std::vector<v1::TableDescription> tables,
    transfer::Storage& destination, const std::vector<std::string>& earlier,
    const BackupOptions& options);

// Whether an earlier plan can still be carried out, and is for just these tables.
absl::StatusOr<bool> CanResume(const v1::BackupManifest& plan,
                               const std::vector<v1::TableDescription>& tables,
                               transfer::Storage& destination);

}  // namespace roundel::backup
