#pragma once

#include <rocksdb/file_system.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>

namespace roundel::store {

// A file system that knows which bytes and names have been synced, and can show at any moment what
// a power cut would leave. It knows only the files that were made through it.
class FragileDisk final : public rocksdb::FileSystemWrapper {
 public:
  using Options = const rocksdb::IOOptions&;
  using Debug = rocksdb::IODebugContext*;

  enum class Outcome : uint8_t { kSynced, kSkipped, kFailed };
  // Is asked before each sync of a file or folder, on the thread that syncs.
  using SyncHook = std::function<Outcome(const std::string& path)>;
  // Contents by path.
  using Image = std::map<std::string, std::string>;

  explicit FragileDisk(SyncHook hook = [](const std::string&) { return Outcome::kSynced; })
      : FileSystemWrapper(Default()), hook_(std::move(hook)) {}

  // What is synced, and nothing else.
  Image SyncedImage() {
    const std::lock_guard lock(mu_);
    Image image;
    for (const auto& [path, file] : synced_names_) image[path] = file->synced;
    return image;
  }

  // What is synced, and any part of the rest.
  Image TornImage(std::mt19937_64& random) {
    const std::lock_guard lock(mu_);
    Image image;
    for (const auto& [path, file] : random() % 2 == 0 ? synced_names_ : names_) {
      image[path] = file->Torn(random, /*holes=*/IsWal(path));
    }
    return image;
  }

  // Makes `to` what the image has in `from`.
  static void Restore(const Image& image, const std::string& from, const std::string& to) {
    std::filesystem::remove_all(to);
    for (const auto& [path, bytes] : image) {
      const std::filesystem::path copy = to + path.substr(from.size());
      std::filesystem::create_directories(copy.parent_path());
      std::ofstream(copy, std::ios::binary) << bytes;
    }
  }

  static bool IsWal(const std::string& path) { return path.ends_with(".log"); }

  // How often a log file was given bytes before an older one was whole and synced.
  int wal_overtakings() const { return wal_overtakings_; }
  size_t table_bytes_written() const { return table_bytes_written_; }

  const char* Name() const override { return "FragileDisk"; }

  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    Debug debug) override {
    rocksdb::IOStatus status = target()->NewWritableFile(path, options, result, debug);
    if (!status.ok()) return status;
    const std::lock_guard lock(mu_);
    names_[path] = std::make_shared<File>();
    *result = std::make_unique<AppendedFile>(*this, path, std::move(*result));
    return status;
  }

  rocksdb::IOStatus NewRandomRWFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSRandomRWFile>* result,
                                    Debug debug) override {
    rocksdb::IOStatus status = target()->NewRandomRWFile(path, options, result, debug);
    if (status.ok()) *result = std::make_unique<OverwrittenFile>(*this, path, std::move(*result));
    return status;
  }

  rocksdb::IOStatus NewDirectory(const std::string& path, Options /*options*/,
                                 std::unique_ptr<rocksdb::FSDirectory>* result,
                                 Debug /*debug*/) override {
    *result = std::make_unique<Folder>(*this, path);
    return rocksdb::IOStatus::OK();
  }

  rocksdb::IOStatus RenameFile(const std::string& from, const std::string& to, Options options,
                               Debug debug) override {
    const std::lock_guard lock(mu_);
    if (auto name = names_.extract(from)) names_[to] = name.mapped();
    return target()->RenameFile(from, to, options, debug);
  }

  rocksdb::IOStatus DeleteFile(const std::string& path, Options options, Debug debug) override {
    const std::lock_guard lock(mu_);
    names_.erase(path);
    return target()->DeleteFile(path, options, debug);
  }

 private:
  struct File {
    void Write(size_t offset, std::string_view data) {
      bytes.resize(std::max(bytes.size(), offset + data.size()));
      bytes.replace(offset, data.size(), data);
      dirty_end = std::max(dirty() ? dirty_end : 0, offset + data.size());
      dirty_begin = std::min(dirty_begin, offset);
    }

    void Sync() {
      if (dirty()) Copy(dirty_begin, dirty_end, synced);
      dirty_begin = SIZE_MAX;
    }

    // A sector is written whole or not at all. Only a log is read if its end came before its
    // middle.
    std::string Torn(std::mt19937_64& random, bool holes) const {
      constexpr size_t kSector = 512;
      const uint64_t fate = random() % 4;
      if (fate == 0) return synced;
      if (fate == 1 || !dirty()) return bytes;
      // Mostly within the data, and not the zeros after it.
      const size_t end =
          std::clamp(bytes.find_last_not_of('\0') + kSector, dirty_begin + 1, dirty_end);
      const size_t offset = dirty_begin + (random() % (end - dirty_begin));
      const size_t tear = offset < synced.size() ? offset / kSector * kSector : offset;
      std::string torn = synced;
      Copy(dirty_begin, tear, torn);
      if (fate == 2 || !holes) return torn;
      for (size_t sector = (tear / kSector + 1) * kSector; sector < end; sector += kSector) {
        if (random() % 8 != 0) Copy(sector, std::min(sector + kSector, dirty_end), torn);
      }
      return torn;
    }

    void Copy(size_t begin, size_t end, std::string& to) const {
      if (begin >= end) return;
      to.resize(std::max(to.size(), end));
      to.replace(begin, end - begin, bytes, begin, end - begin);
    }

    bool dirty() const { return dirty_begin != SIZE_MAX; }

    std::string bytes;
    std::string synced;
    size_t dirty_begin = SIZE_MAX;
    size_t dirty_end = 0;
  };

  class AppendedFile final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    AppendedFile(FragileDisk& disk, const std::string& path, std::unique_ptr<FSWritableFile> real)
        : FSWritableFileOwnerWrapper(std::move(real)),
          disk_(disk),
          path_(path),
          file_(disk.names_.at(path)) {}

    using FSWritableFileOwnerWrapper::Append;
    rocksdb::IOStatus Append(const rocksdb::Slice& bytes, Options options, Debug debug) override {
      const std::lock_guard lock(disk_.mu_);
      disk_.NoteAppend(path_, bytes.size());
      file_->Write(file_->bytes.size(), bytes.ToStringView());
      return target()->Append(bytes, options, debug);
    }
    using FSWritableFileOwnerWrapper::PositionedAppend;
    rocksdb::IOStatus PositionedAppend(const rocksdb::Slice& bytes, uint64_t offset,
                                       Options options, Debug debug) override {
      const std::lock_guard lock(disk_.mu_);
      disk_.NoteAppend(path_, bytes.size());
      file_->Write(offset, bytes.ToStringView());
      return target()->PositionedAppend(bytes, offset, options, debug);
    }
    rocksdb::IOStatus Sync(Options /*options*/, Debug /*debug*/) override {
      return disk_.Sync(path_, [this] { file_->Sync(); });
    }
    rocksdb::IOStatus Fsync(Options options, Debug debug) override { return Sync(options, debug); }

   private:
    FragileDisk& disk_;
    std::string path_;
    std::shared_ptr<File> file_;
  };

  class OverwrittenFile final : public rocksdb::FSRandomRWFileOwnerWrapper {
   public:
    OverwrittenFile(FragileDisk& disk, std::string path, std::unique_ptr<FSRandomRWFile> real)
        : FSRandomRWFileOwnerWrapper(std::move(real)), disk_(disk), path_(std::move(path)) {}

    rocksdb::IOStatus Write(uint64_t offset, const rocksdb::Slice& bytes, Options options,
                            Debug debug) override {
      const std::lock_guard lock(disk_.mu_);
      disk_.names_.at(path_)->Write(offset, bytes.ToStringView());
      return FSRandomRWFileOwnerWrapper::Write(offset, bytes, options, debug);
    }
    rocksdb::IOStatus Sync(Options /*options*/, Debug /*debug*/) override {
      return disk_.Sync(path_, [this] { disk_.names_.at(path_)->Sync(); });
    }

   private:
    FragileDisk& disk_;
    std::string path_;
  };

  class Folder final : public rocksdb::FSDirectory {
   public:
    Folder(FragileDisk& disk, std::string path) : disk_(disk), path_(std::move(path)) {}

    rocksdb::IOStatus Fsync(Options /*options*/, Debug /*debug*/) override {
      const auto inside = [this](const auto& name) {
        return std::filesystem::path(name.first).parent_path() == path_;
      };
      return disk_.Sync(path_, [&] {
        std::erase_if(disk_.synced_names_, inside);
        for (const auto& name : disk_.names_) {
          if (inside(name)) disk_.synced_names_.insert(name);
        }
      });
    }
    rocksdb::IOStatus Close(Options /*options*/, Debug /*debug*/) override {
      return rocksdb::IOStatus::OK();
    }

   private:
    FragileDisk& disk_;
    std::string path_;
  };

  rocksdb::IOStatus Sync(const std::string& path, const std::function<void()>& persist) {
    const Outcome outcome = hook_(path);
    if (outcome == Outcome::kFailed) return rocksdb::IOStatus::IOError("planted failure");
    const std::lock_guard lock(mu_);
    if (outcome == Outcome::kSynced) persist();
    return rocksdb::IOStatus::OK();
  }

  void NoteAppend(const std::string& path, size_t size) {
    if (path.ends_with(".sst")) table_bytes_written_ += size;
    if (!IsWal(path)) return;
    for (const auto& [other, file] : names_) {
      if (!IsWal(other) || other == path) continue;
      if (other < path ? file->dirty() : !file->bytes.empty()) {
        ++wal_overtakings_;
      }
    }
  }

  SyncHook hook_;
  std::atomic<int> wal_overtakings_ = 0;
  std::atomic<size_t> table_bytes_written_ = 0;
  std::mutex mu_;
  std::map<std::string, std::shared_ptr<File>> names_;         // Guarded by mu_.
  std::map<std::string, std::shared_ptr<File>> synced_names_;  // Guarded by mu_.
};

}  // namespace roundel::store
