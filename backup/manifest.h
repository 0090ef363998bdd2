// The names in a destination, and the manifests of both formats. docs/backups.md gives the format.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "encryption/key.h"
#include "roundel/v1/backup.pb.h"
#include "transfer/storage.h"

namespace roundel::backup {

// It is written last, so a backup that has it is finished.
inline constexpr const char* kManifestName = "manifest.json";
// It is written first and removed last, when a backup is taken and when it is deleted. So a backup
// with neither of these has lost its manifest. While the backup is being taken, this holds a
// manifest whose objects are blank.
inline constexpr const char* kUnfinishedName = "unfinished.json";

// Such as 20270101T023500.123456Z.
std::string BackupNameAt(int64_t unix_micros);
bool IsBackupName(std::string_view name);
// Zero for what is no such name.
int64_t TimeOfBackupName(std::string_view name);
// What the names of a backup's objects begin with.
inline std::string FolderOf(const std::string& backup) {
  return backup.empty() ? "" : backup + '/';
}

// The moment that the backup holds, in Unix microseconds.
int64_t TimeOf(const v1::BackupManifest& manifest);

// Sets its format and its checksum, and with a key the fingerprint and the HMAC.
std::string ManifestText(v1::BackupManifest manifest, const std::optional<encryption::Key>& key);
// One of format 1 is given the `contents` that it would have had, without sizes. A manifest that is
// damaged is DataLoss, and one of a later format Unimplemented.
absl::StatusOr<v1::BackupManifest> ReadManifest(transfer::Storage& destination,
                                                const std::string& backup);
// The same, for one that is to be acted on. With `keys` it must have been written with one of them,
// and without it must not be encrypted. Otherwise the error is FailedPrecondition.
absl::StatusOr<v1::BackupManifest> ReadTrustedManifest(transfer::Storage& destination,
                                                       const std::string& backup,
                                                       const encryption::Keys& keys,
                                                       const std::string& file = kManifestName);

}  // namespace roundel::backup
