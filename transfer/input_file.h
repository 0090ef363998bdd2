#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "transfer/files.h"
#include "transfer/gzip.h"
#include "transfer/storage.h"

namespace roundel::transfer {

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
  // The storage must outlast this.
  InputFile(Storage& storage, const std::string& name, std::string encoding);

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
  bool seekable_ = true;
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
