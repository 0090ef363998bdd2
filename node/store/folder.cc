#include "node/store/folder.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/bytes.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFormatVersion = 1;
constexpr const char* kFormatPreamble = "roundel data format ";
constexpr const char* kFormatFile = "FORMAT";
constexpr const char* kSyncedFile = "SYNCED";
constexpr const char* kDamagedFile = "DAMAGED";
constexpr uintmax_t kLargestReserve = uintmax_t{1} << 30;

std::string Draft(const std::string& name) { return name + ".new"; }

absl::Status Inaccessible(const std::error_code& error) {
  return absl::FailedPreconditionError(error.message() +
                                       "; choose a folder that this user may read and write");
}

absl::Status SyncFolder(rocksdb::Env& env, const fs::path& path) {
  std::unique_ptr<rocksdb::Directory> folder;
  RETURN_IF_ERROR(FromRocks(env.NewDirectory(path, &folder)));
  return FromRocks(folder->Fsync());
}

absl::Status MakeFolder(rocksdb::Env& env, const fs::path& path) {
  std::error_code error;
  if (path.empty() || fs::exists(path, error)) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(env, path.parent_path()));
  fs::create_directory(path, error);
  if (error) return Inaccessible(error);
  return SyncFolder(env, path / "..");
}

absl::Status WriteAtomically(rocksdb::Env& env, const fs::path& folder, const std::string& name,
                             const std::string& bytes) {
  const fs::path draft = folder / Draft(name);
  RETURN_IF_ERROR(FromRocks(rocksdb::WriteStringToFile(&env, bytes, draft, /*should_sync=*/true)));
  RETURN_IF_ERROR(FromRocks(env.RenameFile(draft, folder / name)));
  return SyncFolder(env, folder);
}

// Reads no more than a file of ours could hold.
absl::StatusOr<std::string> ReadSmallFile(rocksdb::Env& env, const fs::path& path) {
  std::unique_ptr<rocksdb::SequentialFile> file;
  RETURN_IF_ERROR(FromRocks(env.NewSequentialFile(path, &file, {})));
  std::string scratch(64, '\0');
  rocksdb::Slice bytes;
  RETURN_IF_ERROR(FromRocks(file->Read(scratch.size(), &bytes, scratch.data())));
  return bytes.ToString();
}

absl::Status CheckFormat(rocksdb::Env& env, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(env, folder / kFormatFile));
  absl::string_view rest = text;
  uint32_t version = 0;
  if (!absl::ConsumePrefix(&rest, kFormatPreamble) ||
      !absl::SimpleAtoi(rest.substr(0, rest.find('\n')), &version) || version == 0) {
    return absl::FailedPreconditionError(
        "its FORMAT file is not Roundel's; choose an empty folder, or one that Roundel made");
  }
  if (version > kFormatVersion) {
    return absl::FailedPreconditionError(
        fmt::format("it has format {}, and this Roundel reads format {}; run a newer Roundel",
                    version, kFormatVersion));
  }
  return absl::OkStatus();
}

// The top of a file system counts as empty, and so does what an interrupted first start leaves.
absl::Status CheckEmpty(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name == "lost+found" || name == Draft(kFormatFile)) continue;
    return absl::FailedPreconditionError(fmt::format(
        "it holds \"{}\" but no FORMAT file; choose an empty folder, or one that Roundel made",
        name));
  }
  return error ? Inaccessible(error) : absl::OkStatus();
}

absl::Status Claim(rocksdb::Env& env, const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolder(env, folder));
  std::error_code error;
  if (fs::exists(folder / kFormatFile, error)) return CheckFormat(env, folder);
  RETURN_IF_ERROR(CheckEmpty(folder));
  return WriteAtomically(env, folder, kFormatFile,
                         fmt::format("{}{}\n", kFormatPreamble, kFormatVersion));
}

std::string EncodeSynced(uint64_t sequence) {
  std::string bytes;
  AppendFixed64(bytes, sequence);
  AppendFixed64(bytes, ~sequence);
  return bytes;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataFolder>> DataFolder::Open(rocksdb::Env& env, std::string path) {
  if (path.empty()) return Invalid("the name is empty; give the path of a folder");
  RETURN_IF_ERROR(Claim(env, path));
  // Within one process RocksDB knows a lock by its name.
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  if (error) return Inaccessible(error);
  // It holds the secrets of access keys. A folder that is another user's stays as it is.
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  error);
  rocksdb::FileLock* lock = nullptr;
  if (const rocksdb::Status status = env.LockFile(canonical / "LOCK", &lock); !status.ok()) {
    // It reports a held lock and a file that it cannot open with the same code.
    if (absl::StrContains(status.ToString(), "while open a file")) return FromRocks(status);
    return absl::FailedPreconditionError(
        "it is locked by another running Roundel; stop that one, or choose another folder");
  }
  return std::unique_ptr<DataFolder>(new DataFolder(env, std::move(path), lock));
}

DataFolder::DataFolder(rocksdb::Env& env, std::string path, rocksdb::FileLock* lock)
    : env_(env), path_(std::move(path)), lock_(lock) {}

DataFolder::~DataFolder() { env_.UnlockFile(lock_).PermitUncheckedError(); }

bool DataFolder::NearlyFull() const {
  std::error_code error;
  const fs::space_info space = fs::space(path_, error);
  return !error && space.available < std::min(space.capacity / 5, kLargestReserve);
}

void DataFolder::MarkDamaged() const {
  rocksdb::WriteStringToFile(&env_, {}, fs::path(path_) / kDamagedFile).PermitUncheckedError();
}

// Until the last step the folder still looks damaged, so an interruption does no harm.
absl::Status DataFolder::SetDataAside() {
  const fs::path folder = path_;
  std::error_code error;
  if (fs::exists(database_path(), error)) {
    fs::remove_all(folder / "damaged", error);
    fs::rename(database_path(), folder / "damaged", error);
  }
  if (!error) fs::remove(folder / kDamagedFile, error);
  if (!error) fs::remove(folder / kSyncedFile, error);
  return error ? Inaccessible(error) : SyncFolder(env_, folder);
}

absl::StatusOr<std::optional<uint64_t>> DataFolder::ReadSynced() const {
  if (env_.FileExists(fs::path(path_) / kDamagedFile).ok()) {
    return Damaged("a checksum failed when it was last in use");
  }
  const fs::path file = fs::path(path_) / kSyncedFile;
  if (env_.FileExists(file).IsNotFound()) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string bytes, ReadSmallFile(env_, file));
  const uint64_t sequence = ByteReader(bytes).Fixed64();
  if (bytes != EncodeSynced(sequence)) return Damaged("its SYNCED file is garbled");
  return sequence;
}

absl::Status DataFolder::ResetSynced(uint64_t sequence) {
  RETURN_IF_ERROR(WriteAtomically(env_, path_, kSyncedFile, EncodeSynced(sequence)));
  return FromRocks(env_.NewRandomRWFile(fs::path(path_) / kSyncedFile, &synced_, {}));
}

// The bytes lie within one sector, so a power cut leaves the old or the new.
absl::Status DataFolder::AdvanceSynced(uint64_t sequence) {
  return FromRocks(synced_->Write(0, EncodeSynced(sequence)));
}

absl::Status DataFolder::PersistSynced() { return FromRocks(synced_->Sync()); }

}  // namespace roundel::store
