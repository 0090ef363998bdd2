#include "transfer/gunzip.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "transfer/files.h"

namespace roundel::transfer {
namespace {

constexpr size_t kStoredBlockBytes = 128 << 10;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr int kExpectGzipHeader = 16;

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

}  // namespace roundel::transfer
