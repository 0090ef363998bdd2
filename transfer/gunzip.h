#pragma once

#include <absl/status/statusor.h>
#include <zlib.h>

#include <cstdint>
#include <span>
#include <string>

#include "net/descriptor.h"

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

}  // namespace roundel::transfer
