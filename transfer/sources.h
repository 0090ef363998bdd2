#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace roundel::transfer {

// A file to import.
struct Source {
  std::string path;
  // Zero for a pipe.
  uint64_t bytes = 0;
  // How many it should have, if a manifest says.
  std::optional<uint64_t> records;
};

// The files that the paths stand for, in order. A folder that holds an export of AWS's stands for
// those in its manifest, and any other for the JSON and CSV files under it. "-" is left as it is.
absl::StatusOr<std::vector<Source>> FindSources(const std::vector<std::string>& paths);

}  // namespace roundel::transfer
