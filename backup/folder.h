// A backup in a folder. docs/backups.md gives its format.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <vector>

#include "backup/item_file.h"
#include "roundel/v1/backup.pb.h"

namespace roundel::backup {

// Makes one. Unless it is finished, it takes its files away again.
class BackupFolderWriter {
 public:
  explicit BackupFolderWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}
  BackupFolderWriter(const BackupFolderWriter&) = delete;
  BackupFolderWriter& operator=(const BackupFolderWriter&) = delete;
  ~BackupFolderWriter();

  // Makes the folder, or else checks that it is empty.
  absl::Status Begin();
  // For the items of the manifest's next table.
  absl::StatusOr<ItemFileWriter> AddItemFile();
  // Once every file of items is finished.
  absl::Status Finish(v1::BackupManifest manifest);

 private:
  absl::Status AddFile(const std::string& name, std::string_view content);

  std::filesystem::path folder_;
  std::vector<std::filesystem::path> unfinished_;
};

// Reads every file through, and gives the manifest only if the backup is finished and undamaged.
absl::StatusOr<v1::BackupManifest> CheckBackupFolder(const std::filesystem::path& folder);
// The items of the manifest's table at this place.
absl::StatusOr<ItemFileReader> OpenItemsOfTable(const std::filesystem::path& folder, int place);

}  // namespace roundel::backup
