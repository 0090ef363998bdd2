#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "transfer/input_file.h"
#include "transfer/storage.h"

namespace roundel::transfer {

// A file to import.
struct Source {
  // `encoding` is as for InputFile. This must outlast the file.
  std::unique_ptr<InputFile> Open(std::string encoding) const;
  // Then it can be opened only once.
  bool may_be_pipe() const { return !object.storage && bytes == 0; }

  // As the user knows it.
  std::string path;
  // Zero for a pipe.
  uint64_t bytes = 0;
  // How many it should have, if a manifest says.
  std::optional<uint64_t> records;
  // Without a storage, the source is the local file at `path`.
  StoredObject object;
};

// The files that the paths or s3:// addresses stand for, in order. A folder that holds an export of
// AWS's stands for those in its manifest, and any other for the JSON and CSV files under it. "-" is
// left as it is.
absl::StatusOr<std::vector<Source>> FindSources(const std::vector<std::string>& paths,
                                                const StorageOptions& options);

}  // namespace roundel::transfer
