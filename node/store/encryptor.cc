#include "node/store/encryptor.h"

#include <absl/strings/str_join.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/log.h"
#include "node/store/encrypted_files.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

constexpr Duration kLookInterval = 500ms;
constexpr const char* kTrashSuffix = ".trash";

// The others have only RocksDB's options and the names of files.
bool MayHoldRows(const std::filesystem::path& path) {
  return path.extension() == ".sst" || path.extension() == ".log" ||
         path.filename().string().starts_with("MANIFEST-");
}

// Zero if it has gone. It is looked for in the order in which it would be renamed.
uint64_t BytesLeftOf(const std::filesystem::path& path) {
  for (const char* suffix : {"", kTrashSuffix}) {
    std::error_code missing;
    const uint64_t bytes = std::filesystem::file_size(path.string() + suffix, missing);
    if (!missing) return bytes;
  }
  return 0;
}

}  // namespace

PlainFiles FindPlainFiles(const DataFolder& folder) {
  PlainFiles plain;
  for (const std::string& path : {folder.database_path(), folder.aside_path()}) {
    std::error_code error;
    for (std::filesystem::directory_iterator file(path, error), end; file != end;
         file.increment(error)) {
      std::filesystem::path name = file->path();
      if (name.extension() == kTrashSuffix) name.replace_extension();
      if (MayHoldRows(name) &&
          !IsEncrypted(*rocksdb::FileSystem::Default(), file->path()).value_or(false)) {
        plain.insert(path == folder.aside_path() ? file->path() : name);
      }
    }
  }
  return plain;
}

Encryptor::Encryptor(const Database& database, DataFolder& folder, encryption::KeySource source,
                     PlainFiles plain)
    : database_(database), folder_(folder), source_(std::move(source)), plain_(std::move(plain)) {
  for (const std::filesystem::path& path : plain_) {
    if (path.parent_path() == folder.aside_path()) set_aside_.insert(path);
  }
  Publish();
  thread_ = std::thread([this] { Run(); });
}

Encryptor::~Encryptor() {
  {
    const std::lock_guard lock(mu_);
    closing_ = true;
  }
  wanted_.notify_one();
  thread_.join();
}

EncryptionState Encryptor::state() const {
  const std::lock_guard lock(mu_);
  return state_;
}

void Encryptor::Run() {
  while (!closing_) {
    FollowKeys();
    const bool had_work = !plain_.empty();
    const bool advanced =
        had_work && !folder_.NearlyFull() && (RewriteTable() || RewriteSetAside());
    Publish();
    if (had_work && plain_.empty()) LogInfo("all the data in {} is now encrypted", folder_.path());
    if (advanced) continue;
    std::unique_lock lock(mu_);
    wanted_.wait_for(lock, kLookInterval, [this] { return closing_.load(); });
    lock.unlock();
    RemoveReplayedLogs();
  }
}

void Encryptor::FollowKeys() {
  const absl::StatusOr<encryption::Keys> keys = source_();
  const std::vector<std::string> before = folder_.fingerprints();
  const absl::Status status = keys.ok() ? folder_.Rewrap(*keys) : keys.status();
  if (std::exchange(last_complaint_, status) != status && !status.ok()) {
    LogWarning("{} keeps its encryption keys: {}", folder_.path(), MessageOf(status));
  }
  if (folder_.fingerprints() == before) return;
  LogInfo("{} now opens with the key {}", folder_.path(),
          absl::StrJoin(folder_.fingerprints(), " or "));
}

// The deepest file first. A compaction of its keys takes along what lies above it, so most rows are
// written only once.
bool Encryptor::RewriteTable() {
  if (database_.congested()) return false;
  const auto plain_tables = [this] {
    std::vector<rocksdb::LiveFileMetaData> tables;
    database_.rocks().GetLiveFilesMetaData(&tables);
    std::erase_if(tables, [this](const rocksdb::LiveFileMetaData& table) {
      return !plain_.contains(folder_.database_path() + table.name);
    });
    return tables;
  };
  const std::vector<rocksdb::LiveFileMetaData> tables = plain_tables();
  if (tables.empty()) return false;
  const auto& table = *std::ranges::max_element(tables, {}, &rocksdb::LiveFileMetaData::level);
  if (database_.IsFlushing(table.smallestkey)) return false;
  database_.Compact({table.smallestkey, table.largestkey},
                    rocksdb::BottommostLevelCompaction::kForceOptimized, closing_);
  return plain_tables().size() < tables.size();
}

// Opening has flushed all that these held. RocksDB 7.8 may still keep them, if that was nothing
// new.
void Encryptor::RemoveReplayedLogs() const {
  for (const std::filesystem::path& path : plain_) {
    if (path.extension() != ".log" || path.parent_path() != folder_.database_path()) continue;
    std::error_code gone;
    std::filesystem::remove(path, gone);
  }
}

bool Encryptor::RewriteSetAside() {
  if (set_aside_.empty()) return false;
  const std::filesystem::path path = set_aside_.extract(set_aside_.begin()).value();
  const absl::Status status = folder_.EncryptSetAside(path);
  if (status.ok()) {
    plain_.erase(path);
  } else {
    LogWarning("{} stays unencrypted until you delete it: {}", path.string(), MessageOf(status));
  }
  return true;
}

void Encryptor::Publish() {
  uint64_t left = 0;
  std::erase_if(plain_, [&left](const std::filesystem::path& path) {
    const uint64_t bytes = BytesLeftOf(path);
    left += bytes;
    return bytes == 0;
  });
  const std::lock_guard lock(mu_);
  state_ = {.keys = folder_.fingerprints(), .unencrypted_bytes = left};
}

}  // namespace roundel::store
