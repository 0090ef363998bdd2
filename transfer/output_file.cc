#include "transfer/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/status.h"
#include "transfer/gzip.h"

namespace roundel::transfer {

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

absl::Status OutputFile::Open(const std::string& path) {
  std::error_code ignored;  // Opening the file will tell.
  if (path == "-") {
    if (gzip_ && isatty(STDOUT_FILENO) != 0) return Invalid("gzip data is not for a terminal");
    name_ = "standard output";
    file_.reset(fdopen(dup(STDOUT_FILENO), "wb"));
  } else if (std::filesystem::is_regular_file(path, ignored)) {
    name_ = std::filesystem::is_symlink(path, ignored)
                ? std::filesystem::canonical(path, ignored).string()
                : path;
    return OpenDraft();
  } else if (std::filesystem::exists(path, ignored)) {
    name_ = path;  // A pipe or a device, which must not be replaced.
    file_.reset(std::fopen(path.c_str(), "wb"));
  } else {
    name_ = path;
    return OpenDraft();
  }
  return file_ ? absl::OkStatus() : SystemError("cannot write to " + name_);
}

absl::Status OutputFile::Open(StoredObject object) {
  object_ = std::move(object);
  if (object_.name.empty() || object_.name.ends_with('/')) {
    return Invalid("{} is a folder; add the object's name", object_.location());
  }
  ASSIGN_OR_RETURN(writer_, object_.storage->Create(object_.name));
  return absl::OkStatus();
}

absl::Status OutputFile::OpenDraft() {
  const std::string draft = name_ + ".partial";
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError("cannot write to " + draft);
  file_.reset(fdopen(descriptor, "wb"));
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    return Invalid("another export is writing to {}", name_);
  }
  draft_ = draft;
  // What was private stays so.
  if (struct stat old{}; stat(name_.c_str(), &old) == 0) fchmod(descriptor, old.st_mode & 0777);
  return ftruncate(descriptor, 0) == 0 ? absl::OkStatus() : SystemError("cannot empty " + draft);
}

absl::Status OutputFile::Write(std::string text, const std::string& separator) {
  if (gzip_) text = Gzipped(std::move(text));
  const std::lock_guard lock(mutex_);
  if (!separator.empty() && std::exchange(separate_, true)) {
    RETURN_IF_ERROR(Append(gzip_ ? Gzipped(separator) : separator));
  }
  return Append(text);
}

absl::Status OutputFile::Append(std::string_view bytes) {
  if (!writer_) return WriteAll(*file_, bytes, name_);
  // Other threads go on until they hear of a failure.
  if (written_.ok()) written_ = writer_->Write(bytes);
  return written_;
}

absl::Status OutputFile::Commit() {
  if (writer_) {
    RETURN_IF_ERROR(writer_->Commit());
    // Those of an export that was killed. A key that may only write cannot list them.
    object_.storage->RemoveDrafts(object_.name).IgnoreError();
  }
  if (draft_.empty()) return absl::OkStatus();
  if (fsync(fileno(file_.get())) != 0 || std::rename(draft_.c_str(), name_.c_str()) != 0) {
    return SystemError("cannot write to " + name_);
  }
  draft_.clear();
  return absl::OkStatus();
}

}  // namespace roundel::transfer
