#include "transfer/files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace roundel::transfer {

absl::Status SystemError(std::string_view attempt) {
  return absl::UnavailableError(
      fmt::format("{}: {}", attempt, std::generic_category().message(errno)));
}

absl::Status WriteAll(std::FILE& file, std::string_view bytes, std::string_view name) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), &file) == bytes.size() &&
      std::fflush(&file) == 0) {
    return absl::OkStatus();
  }
  return SystemError(fmt::format("cannot write to {}", name));
}

absl::StatusOr<File> TemporaryFile() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) return absl::UnavailableError("cannot use TMPDIR: " + error.message());
  std::string path = folder / "roundel-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return SystemError("cannot make a temporary file in " + folder.string());
  unlink(path.c_str());
  return File(fdopen(descriptor, "w+b"));
}

std::string InnerExtension(std::filesystem::path path) {
  if (HasGzipName(path)) path.replace_extension();
  return absl::AsciiStrToLower(path.extension().string());
}

bool HasGzipName(const std::filesystem::path& path) {
  return absl::EqualsIgnoreCase(path.extension().string(), ".gz");
}

}  // namespace roundel::transfer
