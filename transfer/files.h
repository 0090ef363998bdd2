#pragma once

#include <absl/status/statusor.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string_view>

namespace roundel::transfer {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// What was attempted, and what errno says of it.
absl::Status SystemError(std::string_view attempt);
// Leaves nothing in the file's buffer. `name` is for the error.
absl::Status WriteAll(std::FILE& file, std::string_view bytes, std::string_view name);
// In $TMPDIR, and without a name, so that not even a kill leaves it behind.
absl::StatusOr<File> TemporaryFile();

// In lower case and with its dot, and for "a.csv.gz" it is ".csv".
std::string InnerExtension(std::filesystem::path path);
bool HasGzipName(const std::filesystem::path& path);

}  // namespace roundel::transfer
