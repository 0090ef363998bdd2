#include "cli/copy_state_file.h"

#include <sys/file.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "net/http/sha256.h"
#include "server/small_file.h"

namespace roundel::cli {
namespace {

// Empty if the user has none.
std::filesystem::path UsualCopyStateFolder() {
  for (const auto& [name, below] : {std::pair("XDG_STATE_HOME", "roundel/copy"),
                                    std::pair("HOME", ".local/state/roundel/copy")}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value == '/') return std::filesystem::path(value) / below;
  }
  return {};
}

}  // namespace

absl::StatusOr<CopyStateFile> CopyStateFile::Open(std::filesystem::path folder,
                                                  std::string_view table,
                                                  std::string_view identities) {
  if (folder.empty()) folder = UsualCopyStateFolder();
  if (folder.empty()) return absl::NotFoundError("there is no home folder for the copy's state");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return absl::FailedPreconditionError(
        fmt::format("cannot make {}: {}", folder.string(), error.message()));
  }
  CopyStateFile file;
  file.path_ = folder / fmt::format("{:.100}-{:.24}.json", table,
                                    net::http::Sha256(identities).hex().view());
  file.lock_.reset(std::fopen(file.LockPath().c_str(), "we"));
  if (!file.lock_) return transfer::SystemError("cannot write in " + folder.string());
  if (flock(fileno(file.lock_.get()), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) return transfer::SystemError("cannot lock " + file.LockPath().string());
  return absl::AlreadyExistsError("the same copy is running already");
}

absl::StatusOr<std::optional<transfer::CopyState>> CopyStateFile::Read() const {
  const absl::StatusOr<std::string> json = server::ReadSmallFile(path_);
  if (absl::IsNotFound(json.status())) return std::nullopt;
  RETURN_IF_ERROR(json.status());
  absl::StatusOr<transfer::CopyState> state = transfer::CopyState::FromJson(*json);
  if (state.ok()) return std::optional(*std::move(state));
  return Invalid("cannot go on from {}: {}; remove it to begin again", path_.string(),
                 MessageOf(state.status()));
}

absl::Status CopyStateFile::Write(const std::string& json) const {
  // It holds keys of the user's items.
  return server::WriteSmallFile(path_, json, server::Readers::kOwner);
}

absl::Status CopyStateFile::Remove() const {
  for (const std::filesystem::path& each : {path_, LockPath()}) {
    if (std::remove(each.c_str()) != 0 && errno != ENOENT) {
      return transfer::SystemError("cannot remove " + each.string());
    }
  }
  return absl::OkStatus();
}

std::filesystem::path CopyStateFile::LockPath() const {
  return std::filesystem::path(path_).replace_extension(".lock");
}

}  // namespace roundel::cli
