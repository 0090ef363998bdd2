#include "transfer/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <utility>

#include "base/check.h"
#include "base/status.h"

namespace roundel::transfer {
namespace {

// Gzip files that follow each other are one, so each thread can compress its own text.
std::string Gzipped(std::string text) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int kDefaultMemoryLevel = 8;
  z_stream stream{};
  const int begun = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow,
                                 kDefaultMemoryLevel, Z_DEFAULT_STRATEGY);
  CHECK(begun == Z_OK, "zlib cannot start");
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const int ended = deflate(&stream, Z_FINISH);
  CHECK(ended == Z_STREAM_END, "zlib outgrew its bound");
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace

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
    RETURN_IF_ERROR(WriteAll(*file_, gzip_ ? Gzipped(separator) : separator, name_));
  }
  return WriteAll(*file_, text, name_);
}

absl::Status OutputFile::Commit() {
  if (draft_.empty()) return absl::OkStatus();
  if (fsync(fileno(file_.get())) != 0 || std::rename(draft_.c_str(), name_.c_str()) != 0) {
    return SystemError("cannot write to " + name_);
  }
  draft_.clear();
  return absl::OkStatus();
}

}  // namespace roundel::transfer
