#pragma once

#include <absl/status/statusor.h>
#include <zlib.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "net/descriptor.h"
#include "transfer/files.h"

namespace roundel::transfer {

// The bytes of a file, inflated if it begins as gzip does. zlib's gzread takes a damaged member for
// garbage after the data, and so would end such a file early without an error.
class Gunzip {
 public:
  explicit Gunzip(net::Descriptor file);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  // Fills `into` unless the file ends first, and says how far.
  absl::StatusOr<size_t> Read(std::span<char> into);
  // Only for a file that is seekable.
  absl::Status Rewind();

  bool seekable() const { return start_ >= 0; }
  uint64_t stored_bytes_read() const { return stored_bytes_read_; }

 private:
  enum class Place : uint8_t { kStart, kPlain, kInMember, kAfterMember };

  absl::Status ReadStored();
  absl::Status Advance();

  net::Descriptor file_;
  off_t start_;
  z_stream stream_{};
  std::string stored_;
  uint64_t stored_bytes_read_ = 0;
  Place place_ = Place::kStart;
};

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Fails with advice on --encoding.
absl::Status CheckUtf8(std::string_view text);

// The text of a file, gzipped or not, as UTF-8 without a byte-order mark. A failure to read it
// looks like its end, and shows in status().
class InputFile {
 public:
  // "-" is standard input. `encoding` is a name that iconv knows, or empty for UTF-8 unless a
  // byte-order mark says UTF-16.
  InputFile(const std::string& path, std::string encoding);

  // What comes next, of which there is some unless the file has ended.
  std::string_view Peek() {
    if (next_ == text_.size()) Refill();
    return std::string_view(text_).substr(next_);
  }
  // Passes over the start of what Peek gave, in which no line ends.
  void Skip(size_t bytes) { next_ += bytes; }
  // One byte, or EOF.
  int PeekByte() { return Peek().empty() ? EOF : static_cast<uint8_t>(text_[next_]); }
  int Take();
  // If one comes next, as it does where files were joined.
  void SkipByteOrderMark();

  // Back to the start. If this is a pipe, nothing may have been taken from it before the first
  // call, from which on a temporary file keeps what is read.
  void Rewind();

  // Of the next byte, from 1. A line ends with LF, CRLF or CR.
  uint64_t line() const { return line_; }
  // How much of the file has been read, as it is stored.
  uint64_t stored_bytes_read() const { return file_ ? file_->stored_bytes_read() : 0; }
  const absl::Status& status() const { return status_; }

 private:
  void ChooseDecoder();
  void Refill();
  // Replaces `text_` with what comes next in the file itself.
  void ReadText();
  // Adds to `undecoded_`, and returns whether there was anything left to add.
  bool ReadBlock();
  void Decode();
  absl::Status StartCopy();
  absl::Status AddToCopy();

  std::string encoding_;
  // Null if it could not be opened.
  std::unique_ptr<Gunzip> file_;
  // All the text that has come from a pipe.
  File copy_;
  std::unique_ptr<void, int (*)(void*)> decoder_;
  std::string undecoded_;
  bool at_start_ = true;
  std::string text_;
  size_t next_ = 0;
  uint64_t line_ = 1;
  absl::Status status_;
};

}  // namespace roundel::transfer
