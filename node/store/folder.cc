#include "node/store/folder.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/bytes.h"
#include "base/check.h"
#include "node/store/encrypted_files.h"
#include "node/store/fast_crc.h"
#include "node/store/replay.h"
#include "node/store/rocks_status.h"
#include "node/store/store.h"
#include "node/store/wrapped_key.h"

namespace roundel::store {
namespace {

namespace fs = std::filesystem;

// Stands for the format of a folder whose FORMAT file is missing or garbled.
constexpr uint32_t kLostFormat = 0;
constexpr const char* kFormatPreamble = "roundel data format ";
constexpr const char* kFormatFile = "FORMAT";
constexpr const char* kSyncedFile = "SYNCED";
constexpr const char* kKeysFile = "KEYS";
constexpr const char* kDamagedFile = "DAMAGED";
constexpr const char* kDataFolder = "rocksdb";
constexpr const char* kAsideFolder = "damaged";
constexpr const char* kCopyFolder = "salvaged";
constexpr uintmax_t kLargestReserve = uintmax_t{1} << 30;

std::string Draft(const std::string& name) { return name + ".new"; }

absl::Status Inaccessible(const std::error_code& error) {
  return absl::FailedPreconditionError(error.message() +
                                       "; choose a folder that this user may read and write");
}

// One that cannot be looked up counts as present, so that reading it says what is wrong.
bool IsMissing(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type() == fs::file_type::not_found;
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
  RETURN_IF_ERROR(FromRead(env.NewSequentialFile(path, &file, {})));
  std::string scratch(4096, '\0');
  rocksdb::Slice bytes;
  RETURN_IF_ERROR(FromRead(file->Read(scratch.size(), &bytes, scratch.data())));
  return bytes.ToString();
}

std::string EncodeSynced(uint64_t sequence) {
  std::string bytes;
  AppendFixed64(bytes, sequence);
  AppendFixed64(bytes, ~sequence);
  return bytes;
}

absl::StatusOr<uint64_t> ReadSyncedFile(rocksdb::Env& env, const fs::path& folder) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadSmallFile(env, folder / kSyncedFile));
  const uint64_t sequence = ByteReader(bytes).Fixed64();
  if (bytes != EncodeSynced(sequence)) return Damaged("its SYNCED file is garbled");
  return sequence;
}

// One flipped bit makes a 3 of a 1, so later formats prove themselves with a second line. The
// release of format 1 reads only the first.
std::string EncodeFormat(uint32_t format) {
  std::string line = fmt::format("{}{}\n", kFormatPreamble, format);
  if (format == 1) return line;
  return fmt::format("{}crc32c {:08x}\n", line, ExtendCrc(0, line.data(), line.size()));
}

absl::StatusOr<uint32_t> ReadFormat(rocksdb::Env& env, const fs::path& folder) {
  const absl::StatusOr<std::string> text = ReadSmallFile(env, folder / kFormatFile);
  if (absl::IsDataLoss(text.status())) return kLostFormat;
  RETURN_IF_ERROR(text.status());
  absl::string_view rest = *text;
  uint32_t format = 0;
  if (!absl::ConsumePrefix(&rest, kFormatPreamble) ||
      !absl::SimpleAtoi(rest.substr(0, rest.find('\n')), &format)) {
    return kLostFormat;
  }
  if (format > kNewestFormat && text->starts_with(EncodeFormat(format))) {
    return absl::FailedPreconditionError(
        fmt::format("it has format {}, and this Roundel reads up to format {}; run a newer Roundel",
                    format, kNewestFormat));
  }
  return *text == EncodeFormat(format) ? format : kLostFormat;
}

absl::StatusOr<WrappedKey> ReadKeysFile(rocksdb::Env& env, const fs::path& folder) {
  if (IsMissing(folder / kKeysFile)) return Damaged("its KEYS file is missing");
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(env, folder / kKeysFile));
  return WrappedKey::Parse(text);
}

absl::Status CopyFile(rocksdb::Env& env, const fs::path& from, const fs::path& to) {
  std::unique_ptr<rocksdb::SequentialFile> original;
  std::unique_ptr<rocksdb::WritableFile> copy;
  RETURN_IF_ERROR(FromRocks(env.NewSequentialFile(from, &original, {})));
  RETURN_IF_ERROR(FromRocks(env.NewWritableFile(to, &copy, {})));
  std::string scratch(1 << 20, '\0');
  rocksdb::Slice bytes;
  do {
    RETURN_IF_ERROR(FromRocks(original->Read(scratch.size(), &bytes, scratch.data())));
    RETURN_IF_ERROR(FromRocks(copy->Append(bytes)));
  } while (!bytes.empty());
  return FromRocks(copy->Sync());
}

// Whatever FORMAT says.
bool IsEvidentlyOurs(rocksdb::Env& env, const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder / kSyncedFile, error)) return false;
  return fs::exists(folder / kDataFolder, error) || fs::exists(folder / kAsideFolder, error) ||
         ReadSyncedFile(env, folder).ok();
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

// Returns the folder's format.
absl::StatusOr<uint32_t> Claim(rocksdb::Env& env, const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolder(env, folder));
  ASSIGN_OR_RETURN(const uint32_t format, ReadFormat(env, folder));
  if (format != kLostFormat || IsEvidentlyOurs(env, folder)) return format;
  if (!IsMissing(folder / kFormatFile)) {
    return absl::FailedPreconditionError(
        "its FORMAT file is not Roundel's; choose an empty folder, or one that Roundel made");
  }
  RETURN_IF_ERROR(CheckEmpty(folder));
  RETURN_IF_ERROR(WriteAtomically(env, folder, kFormatFile, EncodeFormat(1)));
  return 1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DataFolder>> DataFolder::Open(
    std::string path, const std::shared_ptr<rocksdb::FileSystem>& files) {
  if (path.empty()) return Invalid("the name is empty; give the path of a folder");
  auto env = rocksdb::NewCompositeEnv(files ? files : rocksdb::FileSystem::Default());
  ASSIGN_OR_RETURN(const uint32_t format, Claim(*env, path));
  // Within one process RocksDB knows a lock by its name.
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  if (error) return Inaccessible(error);
  // It holds the secrets of access keys. A folder that is another user's stays as it is.
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  error);
  rocksdb::FileLock* lock = nullptr;
  if (const rocksdb::Status status = env->LockFile(canonical / "LOCK", &lock); !status.ok()) {
    // It reports a held lock and a file that it cannot open with the same code.
    if (absl::StrContains(status.ToString(), "while open a file")) return FromRocks(status);
    return absl::FailedPreconditionError(
        "it is locked by another running Roundel; stop that one, or choose another folder");
  }
  std::unique_ptr<DataFolder> folder(new DataFolder(std::move(env), std::move(path), lock, format));
  folder->DiscardCopy();
  RETURN_IF_ERROR(folder->FinishAdopting());
  return folder;
}

DataFolder::DataFolder(std::unique_ptr<rocksdb::Env> env, fs::path path, rocksdb::FileLock* lock,
                       uint32_t format)
    : env_(std::move(env)), path_(std::move(path)), lock_(lock), format_(format) {}

DataFolder::~DataFolder() { env_->UnlockFile(lock_).PermitUncheckedError(); }

std::string DataFolder::database_path() const { return path_ / kDataFolder; }

std::string DataFolder::aside_path() const { return path_ / kAsideFolder; }

absl::Status DataFolder::Unlock(const encryption::Keys& keys, bool at_any_format) {
  const fs::path current = path_ / kDataFolder / "CURRENT";  // Every start writes it anew.
  if (!IsMissing(path_ / kKeysFile) ||
      IsEncrypted(*env_->GetFileSystem(), current).value_or(false)) {
    const absl::StatusOr<WrappedKey> wrapped = ReadKeysFile(*env_, path_);
    // To repair it without a key would be to stop encrypting.
    if (absl::IsDataLoss(wrapped.status()) && keys.empty()) {
      return absl::FailedPreconditionError("it is encrypted; give --encryption-key");
    }
    RETURN_IF_ERROR(wrapped.status());
    ASSIGN_OR_RETURN(data_key_, wrapped->Unwrap(keys));
    fingerprints_ = wrapped->fingerprints();
    return wrapped->whole() ? Rewrap(keys) : WriteKeys(keys);
  }
  if (keys.empty()) return absl::OkStatus();

  // A new folder holds nothing to misread, and gets its format once it has a database.
  ASSIGN_OR_RETURN(const std::optional<uint64_t> synced, ReadSynced());
  if (synced && format_ < kEncryptedFormat && !at_any_format) {
    return absl::FailedPreconditionError(
        "release 0.1.0 must still be able to read it; start without --encryption-key, and add that "
        "after `roundel upgrade finish`, or for a new cluster after `roundel init`");
  }
  if (synced) RETURN_IF_ERROR(RaiseFormat(kEncryptedFormat));
  data_key_ = encryption::Key::Random();
  return WriteKeys(keys);
}

std::shared_ptr<rocksdb::FileSystem> DataFolder::database_files() const {
  return data_key_ ? EncryptFiles(env_->GetFileSystem(), *data_key_) : env_->GetFileSystem();
}

absl::Status DataFolder::Rewrap(const encryption::Keys& keys) {
  const std::vector<std::string> given = encryption::FingerprintsOf(keys);
  if (given == fingerprints_) return absl::OkStatus();
  // Such a file is more likely another cluster's than one that anybody will keep for this one.
  if (std::ranges::find_first_of(given, fingerprints_) == given.end()) {
    return absl::FailedPreconditionError(fmt::format(
        "the file of --encryption-key has lost the key {}, without which the node cannot start "
        "again; put it back",
        fingerprints_.front()));
  }
  return WriteKeys(keys);
}

absl::Status DataFolder::WriteKeys(const encryption::Keys& keys) {
  const WrappedKey wrapped(*data_key_, keys);
  RETURN_IF_ERROR(WriteAtomically(*env_, path_, kKeysFile, wrapped.ToText()));
  fingerprints_ = wrapped.fingerprints();
  return absl::OkStatus();
}

absl::Status DataFolder::EncryptSetAside(const fs::path& file) const {
  const std::string draft = Draft(file);
  const absl::Status copied = CopyFile(*rocksdb::NewCompositeEnv(database_files()), file, draft);
  if (!copied.ok()) env_->DeleteFile(draft).PermitUncheckedError();
  RETURN_IF_ERROR(copied);
  RETURN_IF_ERROR(FromRocks(env_->RenameFile(draft, file)));
  return SyncFolder(*env_, file.parent_path());
}

absl::Status DataFolder::RaiseFormat(uint32_t format) {
  CHECK(format <= kNewestFormat, "no such format");
  const std::lock_guard lock(raising_);
  if (format <= format_) return absl::OkStatus();
  RETURN_IF_ERROR(WriteAtomically(*env_, path_, kFormatFile, EncodeFormat(format)));
  format_ = format;
  return absl::OkStatus();
}

bool DataFolder::NearlyFull() const {
  std::error_code error;
  const fs::space_info space = fs::space(path_, error);
  return !error && space.available < std::min(space.capacity / 5, kLargestReserve);
}

void DataFolder::MarkDamaged() const {
  rocksdb::WriteStringToFile(env_.get(), {}, path_ / kDamagedFile).PermitUncheckedError();
}

absl::Status DataFolder::CheckUnmarked() const {
  if (IsMissing(path_ / kDamagedFile)) return absl::OkStatus();
  return Damaged("that was found when it was last used");
}

// From the first step until the last the folder looks damaged, so an interruption does no harm.
absl::Status DataFolder::SetDataAside() {
  RETURN_IF_ERROR(MoveDataAside());
  // A good one stays, and serves both the old data and the new.
  if (!IsMissing(path_ / kKeysFile) && absl::IsDataLoss(ReadKeysFile(*env_, path_).status())) {
    RETURN_IF_ERROR(MakeFolder(*env_, aside_path()));
    RETURN_IF_ERROR(Rename(kKeysFile, fs::path(kAsideFolder) / kKeysFile));
  }
  RETURN_IF_ERROR(WriteAtomically(*env_, path_, kFormatFile, EncodeFormat(1)));
  format_ = 1;
  RETURN_IF_ERROR(Remove(kDamagedFile));
  return Remove(kSyncedFile);
}

absl::Status DataFolder::MoveDataAside() {
  if (IsMissing(path_ / kDataFolder)) return absl::OkStatus();
  RETURN_IF_ERROR(Remove(kAsideFolder));
  return Rename(kDataFolder, kAsideFolder);
}

absl::Status DataFolder::Rename(const fs::path& from, const fs::path& to) {
  RETURN_IF_ERROR(FromRocks(env_->RenameFile(path_ / from, path_ / to)));
  return SyncFolder(*env_, path_);
}

absl::Status DataFolder::Remove(const fs::path& name) {
  std::error_code error;
  const uintmax_t removed = fs::remove_all(path_ / name, error);
  if (error) return Inaccessible(error);
  return removed == 0 ? absl::OkStatus() : SyncFolder(*env_, path_);
}

std::string DataFolder::copy_path() const { return path_ / Draft(kCopyFolder); }

// A write to a full disk would end the process, at this start and at every later one.
absl::Status DataFolder::CheckRoomForCopy() const {
  std::error_code error;
  uintmax_t needed = 0;
  for (fs::directory_iterator file(database_path(), error), end; file != end;
       file.increment(error)) {
    std::error_code unreadable;
    const uintmax_t size = file->file_size(unreadable);
    if (!unreadable) needed += size + size / 4;  // Compactions need some too.
  }
  if (fs::space(path_, error).available >= needed) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("a copy of its data needs {} MiB of free space", (needed >> 20) + 1));
}

// The rename decides it. The mark stays until the end, for a release that knows nothing of copies.
absl::Status DataFolder::AdoptCopy() {
  RETURN_IF_ERROR(WriteAtomically(*env_, path_, kDamagedFile, ""));
  RETURN_IF_ERROR(Rename(Draft(kCopyFolder), kCopyFolder));
  return FinishAdopting();
}

// Every step can be taken again. Without the mark, all were taken, or else such a release has set
// the data aside and gone on as a new node.
absl::Status DataFolder::FinishAdopting() {
  const fs::path copy = kCopyFolder;
  if (IsMissing(path_ / copy)) return absl::OkStatus();
  if (!IsMissing(path_ / kDamagedFile)) {
    if (!IsMissing(path_ / copy / kDataFolder)) {
      RETURN_IF_ERROR(MoveDataAside());
      RETURN_IF_ERROR(Rename(copy / kDataFolder, kDataFolder));
    }
    if (!IsMissing(path_ / copy / kSyncedFile)) {
      RETURN_IF_ERROR(Rename(copy / kSyncedFile, kSyncedFile));
    }
    RETURN_IF_ERROR(Remove(kDamagedFile));
  }
  return Remove(copy);
}

void DataFolder::DiscardCopy() { Remove(Draft(kCopyFolder)).IgnoreError(); }

absl::StatusOr<std::optional<uint64_t>> DataFolder::ReadSynced() const {
  if (format_ == kLostFormat) return Damaged("its FORMAT file is missing or garbled");
  if (!IsMissing(path_ / kSyncedFile)) return ReadSyncedFile(*env_, path_);
  ASSIGN_OR_RETURN(const bool used, HoldsWrites(database_path()));
  if (used || format_ > 1) return Damaged("its SYNCED file is missing");
  return std::nullopt;
}

absl::Status DataFolder::ResetSynced(uint64_t sequence) {
  RETURN_IF_ERROR(WriteAtomically(*env_, path_, kSyncedFile, EncodeSynced(sequence)));
  return FromRocks(env_->NewRandomRWFile(path_ / kSyncedFile, &synced_, {}));
}

// The bytes lie within one sector, so a power cut leaves the old or the new.
absl::Status DataFolder::AdvanceSynced(uint64_t sequence) {
  return FromRocks(synced_->Write(0, EncodeSynced(sequence)));
}

absl::Status DataFolder::PersistSynced() { return FromRocks(synced_->Sync()); }

}  // namespace roundel::store
