#include "server/small_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "base/status.h"
#include "net/descriptor.h"

namespace roundel::server {
namespace {

// Room for a system's whole bundle of authorities.
constexpr size_t kMaxSmallFileBytes = 1 << 20;

absl::Status FileFailure(std::string_view verb, const std::filesystem::path& path) {
  const std::error_code error(errno, std::generic_category());
  return {error == std::errc::no_such_file_or_directory ? absl::StatusCode::kNotFound
                                                        : absl::StatusCode::kFailedPrecondition,
          fmt::format("cannot {} {}: {}", verb, path.string(), error.message())};
}

bool LetRead(Readers readers, int draft, const std::filesystem::path& path) {
  if (readers == Readers::kOwner) return true;
  if (readers == Readers::kEveryone) return fchmod(draft, 0644) == 0;
  struct stat before{};
  return stat(path.c_str(), &before) == 0 && fchown(draft, before.st_uid, before.st_gid) == 0 &&
         fchmod(draft, before.st_mode & ACCESSPERMS) == 0;
}

bool SyncFolderOf(const std::filesystem::path& path) {
  const net::Descriptor folder(open((path.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  return fsync(folder.get()) == 0;
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxSmallFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) return FileFailure("read", path);
  if (!file.eof()) return Invalid("{} is larger than {} bytes", path.string(), kMaxSmallFileBytes);
  return text.substr(0, file.gcount());
}

absl::Status WriteSmallFile(const std::filesystem::path& path, std::string_view text,
                            Readers readers) {
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkstemp(draft.data());  // Only its owner can read it.
  if (file < 0) return FileFailure("write", path);
  const absl::Cleanup tidy = [&] {
    close(file);
    unlink(draft.c_str());
  };
  const bool written = write(file, text.data(), text.size()) == std::ssize(text) &&
                       LetRead(readers, file, path) && fsync(file) == 0 &&
                       rename(draft.c_str(), path.c_str()) == 0 && SyncFolderOf(path);
  return written ? absl::OkStatus() : FileFailure("write", path);
}

}  // namespace roundel::server
