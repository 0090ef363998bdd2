#include "transfer/input_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <simdjson.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/status.h"
#include "transfer/files.h"
#include "transfer/folder_storage.h"

namespace roundel::transfer {
namespace {

constexpr unsigned kBlockBytes = 128 << 10;

}  // namespace

absl::Status CheckUtf8(std::string_view text) {
  if (simdjson::validate_utf8(text.data(), text.size())) return absl::OkStatus();
  return Invalid("the text is not UTF-8; name its encoding, as in --encoding windows-1252");
}

InputFile::InputFile(const std::string& path, std::string encoding)
    : encoding_(std::move(encoding)), decoder_(nullptr, iconv_close) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    status_ = SystemError("cannot open it");
    return;
  }
  seekable_ = lseek(descriptor, 0, SEEK_CUR) >= 0;
  file_ = std::make_unique<Gunzip>(ReaderOfFile(net::Descriptor(descriptor), "it"));
}

InputFile::InputFile(Storage& storage, const std::string& name, std::string encoding)
    : encoding_(std::move(encoding)), decoder_(nullptr, iconv_close) {
  absl::StatusOr<std::unique_ptr<ObjectReader>> reader = storage.Open(name);
  status_ = reader.status();
  if (reader.ok()) file_ = std::make_unique<Gunzip>(*std::move(reader));
}

int InputFile::Take() {
  const int byte = PeekByte();
  if (byte == EOF) return byte;
  ++next_;
  if (byte == '\n' || (byte == '\r' && PeekByte() != '\n')) ++line_;
  return byte;
}

void InputFile::SkipByteOrderMark() {
  if (Peek().starts_with(kByteOrderMark)) Skip(kByteOrderMark.size());
}

void InputFile::Rewind() {
  if (status_.ok() && !seekable_ && !copy_) status_.Update(StartCopy());
  text_.clear();
  next_ = 0;
  line_ = 1;
  if (!status_.ok()) return;
  if (copy_) {
    if (std::fseek(copy_.get(), 0, SEEK_SET) != 0) status_ = SystemError("cannot read it again");
    return;
  }
  status_ = file_->Rewind();
  undecoded_.clear();
  at_start_ = true;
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
  if (!copy_ || !status_.ok()) {
    ReadText();
    return;
  }
  text_.resize(kBlockBytes);
  text_.resize(std::fread(text_.data(), 1, kBlockBytes, copy_.get()));
  next_ = 0;
  if (std::ferror(copy_.get()) != 0) status_ = SystemError("cannot read a temporary file");
  if (!text_.empty()) return;
  ReadText();
  status_.Update(AddToCopy());
}

void InputFile::ReadText() {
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
  const absl::StatusOr<size_t> count = file_->Read(std::span(undecoded_).subspan(kept));
  undecoded_.resize(kept + count.value_or(0));
  status_ = count.status();
  if (count.ok() && *count == 0 && kept > 0) {
    status_ = Invalid("it ends inside a character of {}", encoding_);
  }
  return undecoded_.size() > kept;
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
  const bool stuck =
      iconv(decoder_.get(), &in, &in_left, &out, &out_left) == SIZE_MAX && errno == EILSEQ;
  text_.resize(text_.size() - out_left);
  if (stuck) {
    status_ =
        Invalid("line {}: the text is not {}", line_ + std::ranges::count(text_, '\n'), encoding_);
  }
  undecoded_.erase(0, undecoded_.size() - in_left);
}

absl::Status InputFile::StartCopy() {
  ASSIGN_OR_RETURN(copy_, TemporaryFile());
  return AddToCopy();
}

absl::Status InputFile::AddToCopy() {
  return WriteAll(*copy_, std::string_view(text_).substr(next_), "a temporary file");
}

}  // namespace roundel::transfer
