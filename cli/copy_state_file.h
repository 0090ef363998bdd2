#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "transfer/copy_state.h"
#include "transfer/files.h"

namespace roundel::cli {

// Holds the state of the copy from one table to another, and a lock that keeps out a second run.
class CopyStateFile {
 public:
  // An empty `folder` is the user's default. The file's name comes from `identities`, so a table
  // that was created again never finds the state of the one before. Fails with AlreadyExists if
  // another run has the lock.
  static absl::StatusOr<CopyStateFile> Open(std::filesystem::path folder, std::string_view table,
                                            std::string_view identities);

  const std::filesystem::path& path() const { return path_; }
  // Nothing if none is stored.
  absl::StatusOr<std::optional<transfer::CopyState>> Read() const;
  absl::Status Write(const std::string& json) const;
  absl::Status Remove() const;

 private:
  std::filesystem::path LockPath() const;

  std::filesystem::path path_;
  transfer::File lock_;
};

}  // namespace roundel::cli
