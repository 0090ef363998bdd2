#include "cli/transfer/input_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <utility>

#include "base/status.h"
#include "cli/transfer/files.h"

namespace roundel::cli::transfer {
namespace {

constexpr unsigned kBlockBytes = 128 << 10;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

}  // namespace

InputFile::InputFile(const std::string& path, std::string encoding)
    : encoding_(std::move(encoding)), file_(nullptr, gzclose), decoder_(nullptr, iconv_close) {
  Adopt(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

int InputFile::Take() {
  const int byte = PeekByte();
  if (byte == EOF) return byte;
  ++next_;
  if (byte == '\n' || (byte == '\r' && PeekByte() != '\n')) ++line_;
  return byte;
}

void InputFile::Rewind() {
  if (status_.ok() && !seekable_) status_.Update(SaveRest());
  text_.clear();
  next_ = 0;
  if (!status_.ok()) return;
  if (gzrewind(file_.get()) != 0) status_ = SystemError("cannot read it again");
  undecoded_.clear();
  at_start_ = true;
  line_ = 1;
}

void InputFile::Adopt(int descriptor) {
  if (descriptor < 0) {
    status_ = SystemError("cannot open it");
    return;
  }
  seekable_ = lseek(descriptor, 0, SEEK_CUR) >= 0;
  file_.reset(gzdopen(descriptor, "rb"));
  gzbuffer(file_.get(), kBlockBytes);
}

void InputFile::ChooseDecoder() {
  decoder_.reset();
  const bool utf16 = undecoded_.starts_with("\xff\xfe") || undecoded_.starts_with("\xfe\xff");
  if (encoding_.empty() && utf16) encoding_ = "UTF-16";
  if (encoding_.empty()) return;
  iconv_t decoder = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<intptr_t>(decoder) == -1) {
    status_ = Invalid("'{}' is not an encoding; `iconv --list` names them", encoding_);
  } else {
    decoder_.reset(decoder);
  }
}

void InputFile::Refill() {
  text_.clear();
  next_ = 0;
  while (next_ == text_.size() && status_.ok() && ReadBlock()) {
    const bool first = std::exchange(at_start_, false);
    if (first) ChooseDecoder();
    if (status_.ok()) Decode();
    if (first && text_.starts_with(kByteOrderMark)) next_ = kByteOrderMark.size();
  }
}

bool InputFile::ReadBlock() {
  const size_t kept = undecoded_.size();
  undecoded_.resize(kept + kBlockBytes);
  const int count = gzread(file_.get(), undecoded_.data() + kept, kBlockBytes);
  undecoded_.resize(kept + std::max(count, 0));
  stored_bytes_read_ = std::max<z_off_t>(gzoffset(file_.get()), 0);
  if (count > 0) return true;

  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_ERRNO) {
    status_ = SystemError("cannot read it");
  } else if (error != Z_OK) {
    status_ = Invalid("the gzip data is {}", error == Z_BUF_ERROR ? "cut short" : "damaged");
  } else if (kept > 0) {
    status_ = Invalid("it ends inside a character of {}", encoding_);
  }
  return false;
}

void InputFile::Decode() {
  if (!decoder_) {
    text_.swap(undecoded_);
    undecoded_.clear();
    return;
  }
  text_.resize(4 * undecoded_.size());
  char* in = undecoded_.data();
  char* out = text_.data();
  size_t in_left = undecoded_.size();
  size_t out_left = text_.size();
  if (iconv(decoder_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ) {
    status_ = Invalid("it is not all {}", encoding_);
  }
  text_.resize(text_.size() - out_left);
  undecoded_.erase(0, undecoded_.size() - in_left);
}

absl::Status InputFile::SaveRest() {
  ASSIGN_OR_RETURN(const File copy, TemporaryFile());
  for (std::string_view text = Peek(); !text.empty(); text = Peek()) {
    RETURN_IF_ERROR(WriteAll(*copy, text, "a temporary file"));
    Skip(text.size());
  }
  std::rewind(copy.get());
  encoding_.clear();
  Adopt(dup(fileno(copy.get())));
  return absl::OkStatus();
}

}  // namespace roundel::cli::transfer
