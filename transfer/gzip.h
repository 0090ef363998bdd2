#pragma once

#include <absl/status/statusor.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "transfer/storage.h"

namespace roundel::transfer {

// Gzip files that follow each other are one, so the pieces of a file can be compressed apart.
std::string Gzipped(std::string text);

// The bytes of a file, inflated if it begins as gzip does. zlib's gzread takes a damaged member for
// garbage after the data, and so would end such a file early without an error.
class Gunzip {
 public:
  explicit Gunzip(std::unique_ptr<ObjectReader> file);
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  // Fills `into` unless the file ends first, and says how far.
  absl::StatusOr<size_t> Read(std::span<char> into);
  absl::Status Rewind();

  uint64_t stored_bytes_read() const { return stored_bytes_read_; }

 private:
  enum class Place : uint8_t { kStart, kPlain, kInMember, kAfterMember };

  absl::Status ReadStored();
  absl::Status Advance();

  std::unique_ptr<ObjectReader> file_;
  z_stream stream_{};
  std::string stored_;
  uint64_t stored_bytes_read_ = 0;
  Place place_ = Place::kStart;
};

}  // namespace roundel::transfer
