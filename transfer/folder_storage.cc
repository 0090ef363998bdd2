#include "transfer/folder_storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "base/status.h"

namespace roundel::transfer {
namespace {

// The draft of NAME is .NAME.XXXXXX.partial, so two writers never share one.
constexpr std::string_view kDraftUnique = ".XXXXXX";
constexpr std::string_view kDraftEnd = ".partial";

absl::Status FolderError(std::string_view verb, const std::string& name, int error = errno) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kFailedPrecondition,
          fmt::format("cannot {} {}: {}", verb, name, std::generic_category().message(error))};
}

// Puts a folder's names on disk.
absl::Status SyncNamesIn(const std::filesystem::path& path) {
  const net::Descriptor folder(open((path / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.valid() && fsync(folder.get()) == 0) return absl::OkStatus();
  return FolderError("write to", path);
}

absl::Status MakeFolderDurably(const std::filesystem::path& path) {
  if (std::error_code ignored; path.empty() || std::filesystem::is_directory(path, ignored)) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(MakeFolderDurably(path.parent_path()));
  std::error_code error;
  std::filesystem::create_directory(path, error);
  if (error) return FolderError("make the folder", path, error.value());
  return SyncNamesIn(path.parent_path());
}

class FileObjectReader : public ObjectReader {
 public:
  FileObjectReader(net::Descriptor file, std::string name)
      : file_(std::move(file)), name_(std::move(name)), start_(lseek(file_.get(), 0, SEEK_CUR)) {}

  absl::StatusOr<size_t> Read(std::span<char> into) override {
    size_t filled = 0;
    while (filled < into.size()) {
      const ssize_t count = read(file_.get(), &into[filled], into.size() - filled);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return FolderError("read", name_);
      filled += std::max<ssize_t>(count, 0);
    }
    return filled;
  }

  absl::Status Rewind() override {
    if (lseek(file_.get(), start_, SEEK_SET) >= 0) return absl::OkStatus();
    return FolderError("go back in", name_);
  }

  uint64_t size() const override {
    struct stat about{};
    return fstat(file_.get(), &about) == 0 ? about.st_size : 0;
  }

 private:
  const net::Descriptor file_;
  const std::string name_;
  const off_t start_;
};

class FileObjectWriter : public ObjectWriter {
 public:
  FileObjectWriter(net::Descriptor file, std::string draft, std::filesystem::path path)
      : file_(std::move(file)), draft_(std::move(draft)), path_(std::move(path)) {}
  ~FileObjectWriter() override {
    if (!draft_.empty()) unlink(draft_.c_str());
  }

  absl::Status Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return FolderError("write", path_);
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    if (fsync(file_.get()) != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) {
      return FolderError("write", path_);
    }
    draft_.clear();
    return SyncNamesIn(path_.parent_path());
  }

 private:
  const net::Descriptor file_;
  std::string draft_;
  const std::filesystem::path path_;
};

class FolderStorage : public Storage {
 public:
  explicit FolderStorage(std::filesystem::path root) : root_(std::move(root)) {}

  std::string Locate(std::string_view name) const override {
    return name.empty() ? root_ : root_ / name;
  }

  absl::StatusOr<std::unique_ptr<ObjectReader>> Open(const std::string& name) override {
    const std::string path = Locate(name);
    // A named pipe must not make this wait.
    net::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat about{};
    if (!file.valid() || fstat(file.get(), &about) != 0) return FolderError("read", path);
    if (!S_ISREG(about.st_mode)) return Invalid("{} is not a regular file", path);
    return ReaderOfFile(std::move(file), path);
  }

  absl::StatusOr<std::unique_ptr<ObjectWriter>> Create(const std::string& name) override {
    const std::filesystem::path path = root_ / name;
    RETURN_IF_ERROR(MakeFolderDurably(path.parent_path()));
    std::string draft = path.parent_path() /
                        fmt::format(".{}{}{}", path.filename().string(), kDraftUnique, kDraftEnd);
    net::Descriptor file(mkostemps(draft.data(), kDraftEnd.size(), O_CLOEXEC));
    if (!file.valid()) return FolderError("create", path);
    return std::make_unique<FileObjectWriter>(std::move(file), std::move(draft), path);
  }

  absl::StatusOr<std::vector<ObjectEntry>> List(const std::string& folder, Depth depth) override {
    std::vector<ObjectEntry> entries;
    RETURN_IF_ERROR(AddEntries(folder, depth, entries));
    std::ranges::sort(entries, {}, &ObjectEntry::name);
    return entries;
  }

  absl::Status Remove(const std::string& name) override {
    const std::filesystem::path path = root_ / name;
    if (unlink(path.c_str()) != 0) {
      return errno == ENOENT ? absl::OkStatus() : FolderError("delete", path);
    }
    RETURN_IF_ERROR(SyncNamesIn(path.parent_path()));
    RemoveFolderIfEmpty(name);
    return absl::OkStatus();
  }

  absl::Status RemoveDrafts(const std::string& name) override {
    const std::filesystem::path path = root_ / name;
    const std::string object = path.filename();
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path.parent_path(), error), end;
         !error && entry != end; entry.increment(error)) {
      const std::string file = entry->path().filename();
      const size_t added = 1 + kDraftUnique.size() + kDraftEnd.size();
      if (file.size() <= added || !file.starts_with('.') || !file.ends_with(kDraftEnd)) continue;
      if (!object.empty() && file.substr(1, file.size() - added) != object) continue;
      if (unlink(entry->path().c_str()) != 0 && errno != ENOENT) {
        return FolderError("delete", entry->path());
      }
    }
    if (error && error.value() != ENOENT) return FolderError("read", path, error.value());
    RemoveFolderIfEmpty(name);
    return absl::OkStatus();
  }

 private:
  void RemoveFolderIfEmpty(const std::string& name) const {
    if (name.find('/') != std::string::npos) rmdir((root_ / name).parent_path().c_str());
  }

  absl::Status AddEntries(const std::string& folder, Depth depth,
                          std::vector<ObjectEntry>& entries) const {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(root_ / folder, error), end;
         !error && entry != end; entry.increment(error)) {
      const std::string file = entry->path().filename();
      if (file.starts_with('.')) continue;
      if (entries.size() == kMaxListed) {
        return Invalid("{} holds over {} files", Locate(folder), kMaxListed);
      }
      std::error_code unknown;  // Opening it will tell.
      if (!entry->is_directory(unknown)) {
        const uint64_t bytes = entry->file_size(unknown);
        entries.push_back({folder + file, unknown ? 0 : bytes});
      } else if (depth == Depth::kChildren) {
        entries.push_back({folder + file + '/'});
      } else if (!entry->is_symlink(unknown)) {
        RETURN_IF_ERROR(AddEntries(folder + file + '/', depth, entries));
      }
    }
    if (!error || error.value() == ENOENT) return absl::OkStatus();
    return FolderError("read", Locate(folder), error.value());
  }

  const std::filesystem::path root_;
};

}  // namespace

std::unique_ptr<Storage> FolderStorageAt(std::filesystem::path root) {
  return std::make_unique<FolderStorage>(std::move(root));
}

std::unique_ptr<ObjectReader> ReaderOfFile(net::Descriptor file, std::string name) {
  return std::make_unique<FileObjectReader>(std::move(file), std::move(name));
}

}  // namespace roundel::transfer
