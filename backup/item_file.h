// The files of a backup, one at a time. docs/backups.md gives their format. Errors name the file.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "roundel/v1/value.pb.h"

namespace roundel::backup {

// In lower-case hexadecimal.
absl::StatusOr<std::string> Sha256OfFile(const std::filesystem::path& path);
absl::StatusOr<std::string> ReadWholeFile(const std::filesystem::path& path, size_t most_bytes);
// The file must not exist. It is on disk when this returns.
absl::Status WriteWholeFile(const std::filesystem::path& path, std::string_view content);
// Puts a folder's names on disk.
absl::Status SyncFolder(const std::filesystem::path& path);

class ItemFileWriter {
 public:
  // The file must not exist.
  static absl::StatusOr<ItemFileWriter> Create(const std::filesystem::path& path);
  ItemFileWriter(ItemFileWriter&& other) noexcept;
  ~ItemFileWriter();

  absl::Status Add(const v1::Item& item);
  // The file is whole and on disk when this returns.
  absl::Status Finish();

 private:
  struct Streams;
  explicit ItemFileWriter(std::unique_ptr<Streams> streams);

  std::unique_ptr<Streams> streams_;
};

class ItemFileReader {
 public:
  static absl::StatusOr<ItemFileReader> Open(const std::filesystem::path& path);
  ItemFileReader(ItemFileReader&& other) noexcept;
  ~ItemFileReader();

  // False at the end of the file.
  absl::StatusOr<bool> Next(v1::Item& item);

 private:
  struct Streams;
  explicit ItemFileReader(std::unique_ptr<Streams> streams);

  std::unique_ptr<Streams> streams_;
};

}  // namespace roundel::backup
