#include "transfer/gzip.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "base/status.h"

namespace roundel::transfer {
namespace {

constexpr size_t kStoredBlockBytes = 128 << 10;
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr int kExpectGzipHeader = 16;

}  // namespace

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

Gunzip::Gunzip(std::unique_ptr<ObjectReader> file) : file_(std::move(file)) {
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
  RETURN_IF_ERROR(file_->Rewind());
  inflateReset(&stream_);
  stream_.avail_in = 0;
  stored_bytes_read_ = 0;
  place_ = Place::kStart;
  return absl::OkStatus();
}

absl::Status Gunzip::ReadStored() {
  stored_.resize(kStoredBlockBytes);
  ASSIGN_OR_RETURN(const size_t filled, file_->Read(stored_));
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
