#include "transfer/input_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <simdjson.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "transfer/files.h"

namespace roundel::transfer {
namespace {

constexpr size_t kStoredBlockBytes = 128 << 10;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr int kExpectGzipHeader = 16;

constexpr unsigned kBlockBytes = 128 << 10;

}  // namespace

Gunzip::Gunzip(net::Descriptor file)
    : file_(std::move(file)), start_(lseek(file_.get(), 0, SEEK_CUR)) {
  CHECK(inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader) == Z_OK, "zlib has no memory");
}

absl::StatusOr<size_t> Gunzip::Read(std::span<char> into) {
  stream_.next_out = reinterpret_cast<Bytef*>(into.data());
  stream_.avail_out = into.size();
  while (stream_.avail_out > 0) {
    if (stream_.avail_in == 0) RETURN_IF_ERROR(ReadStored());
    if (stream_.avail_in == 0 && place_ != Place::kInMember) break;
    RETURN_IF_ERROR(Advance());
  }
  return into.size() - stream_.avail_out;
}

absl::Status Gunzip::Rewind() {
  if (lseek(file_.get(), start_, SEEK_SET) < 0) return SystemError("cannot read it again");
  inflateReset(&stream_);
  stream_.avail_in = 0;
  stored_bytes_read_ = 0;
  place_ = Place::kStart;
  return absl::OkStatus();
}

absl::Status Gunzip::ReadStored() {
  stored_.resize(kStoredBlockBytes);
  size_t filled = 0;
  for (ssize_t count = 1; count > 0 && filled < stored_.size(); filled += count) {
    count = read(file_.get(), &stored_[filled], stored_.size() - filled);
    if (count < 0) return SystemError("cannot read it");
  }
  stored_.resize(filled);
  stored_bytes_read_ += filled;
  stream_.next_in = reinterpret_cast<Bytef*>(stored_.data());
  stream_.avail_in = filled;
  if (place_ == Place::kStart) {
    place_ = stored_.starts_with(kGzipMagic) ? Place::kInMember : Place::kPlain;
  }
  return absl::OkStatus();
}

absl::Status Gunzip::Advance() {
  if (place_ == Place::kPlain) {
    const uInt count = std::min(stream_.avail_in, stream_.avail_out);
    stream_.next_out = std::copy_n(stream_.next_in, count, stream_.next_out);
    stream_.avail_out -= count;
    stream_.next_in += count;
    stream_.avail_in -= count;
    return absl::OkStatus();
  }
  if (place_ == Place::kAfterMember) {
    // Tapes and some archivers pad with zeros. Anything else must be another member.
    for (; stream_.avail_in > 0 && *stream_.next_in == 0; ++stream_.next_in) --stream_.avail_in;
    if (stream_.avail_in == 0) return absl::OkStatus();
    inflateReset(&stream_);
  }
  const int result = inflate(&stream_, Z_NO_FLUSH);
  place_ = result == Z_STREAM_END ? Place::kAfterMember : Place::kInMember;
  if (result == Z_OK || result == Z_STREAM_END) return absl::OkStatus();
  return Invalid("the gzip data is {}", result == Z_BUF_ERROR ? "cut short" : "damaged");
}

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
  file_ = std::make_unique<Gunzip>(net::Descriptor(descriptor));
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
  if (status_.ok() && !file_->seekable() && !copy_) status_.Update(StartCopy());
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
