#include "net/grpc/wire.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <charconv>
#include <memory>
#include <utility>

#include "base/check.h"

namespace roundel::net {
namespace {

// A byte that says whether the message is compressed, and then its length.
constexpr size_t kPrefixBytes = 1 + sizeof(uint32_t);
constexpr Duration kLongestTimeout = 365 * 24h;
constexpr auto kTimeoutUnits = std::to_array<std::pair<char, Duration>>(
    {{'H', 1h}, {'M', 1min}, {'S', 1s}, {'m', 1ms}, {'u', 1us}, {'n', 1ns}});

absl::Status TooLong(size_t max_bytes) {
  return absl::ResourceExhaustedError(fmt::format("A message takes more than {} bytes", max_bytes));
}

absl::StatusOr<std::string> Inflate(std::string compressed, size_t max_bytes) {
  constexpr int kGzipOrZlibHeader = 32;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size())};
  CHECK(inflateInit2(&stream, MAX_WBITS + kGzipOrZlibHeader) == Z_OK, "zlib has no memory");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  std::string plain;
  int result = Z_OK;
  while (result == Z_OK) {
    plain.resize(std::min(2 * stream.total_out + 4096, max_bytes + 1));
    stream.next_out = reinterpret_cast<Bytef*>(plain.data() + stream.total_out);
    stream.avail_out = plain.size() - stream.total_out;
    result = inflate(&stream, Z_NO_FLUSH);
    if (stream.total_out > max_bytes) return TooLong(max_bytes);
  }
  if (result != Z_STREAM_END || stream.avail_in > 0) {
    return absl::InternalError("A compressed message is damaged");
  }
  plain.resize(stream.total_out);
  return plain;
}

}  // namespace

std::optional<Duration> ParseGrpcTimeout(std::string_view text) {
  uint64_t count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || text.end() - rest != 1) return std::nullopt;
  for (const auto& [letter, unit] : kTimeoutUnits) {
    if (letter == *rest) return unit * std::min<uint64_t>(count, kLongestTimeout / unit);
  }
  return std::nullopt;
}

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // HTTP/2 allows no space at either end of a value.
    const bool inner_space = byte == ' ' && i > 0 && i + 1 < text.size();
    if (inner_space || (byte > ' ' && byte <= '~' && byte != '%')) {
      encoded += text[i];
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string UnpaddedBase64(std::string_view bytes) {
  std::string text = absl::Base64Escape({bytes.data(), bytes.size()});
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

std::string Framed(const google::protobuf::MessageLite& message) {
  const size_t bytes = message.ByteSizeLong();
  std::string framed(kPrefixBytes + bytes, '\0');
  auto* const prefix = reinterpret_cast<uint8_t*>(framed.data());
  boost::endian::store_big_u32(prefix + 1, bytes);
  const uint8_t* const end = message.SerializeWithCachedSizesToArray(prefix + kPrefixBytes);
  CHECK(end == prefix + framed.size(), "a message changed while it was written");
  return framed;
}

void Deframer::SetEncoding(std::string_view name) {
  if (name == "gzip" || name == "deflate") {
    encoding_ = Encoding::kZlib;
  } else {
    encoding_ = name == "identity" ? Encoding::kIdentity : Encoding::kUnknown;
  }
}

void Deframer::Add(std::string_view bytes) { buffer_ += bytes; }

bool Deframer::ready() const {
  if (held() < kPrefixBytes) return false;
  return NextLength() > max_message_bytes_ || held() >= kPrefixBytes + NextLength();
}

absl::StatusOr<std::string> Deframer::Take() {
  CHECK(ready(), "no message is whole");
  const size_t length = NextLength();
  if (length > max_message_bytes_) return TooLong(max_message_bytes_);
  const char compressed = buffer_[taken_];
  const size_t begin = taken_ + kPrefixBytes;
  taken_ = begin + length;

  std::string message;
  if (held() <= length) {
    // The message takes the buffer with it, so a large one leaves no large buffer behind.
    message = std::exchange(buffer_, buffer_.substr(taken_));
    message.resize(std::exchange(taken_, 0));
    message.erase(0, begin);
  } else {
    message = buffer_.substr(begin, length);
    if (taken_ > held()) buffer_.erase(0, std::exchange(taken_, 0));
  }

  if (compressed == 0) return message;
  if (compressed != 1 || encoding_ == Encoding::kIdentity) {
    return absl::InternalError("A message's first byte does not agree with grpc-encoding");
  }
  if (encoding_ == Encoding::kUnknown) {
    return absl::UnimplementedError("This grpc-encoding is not supported; use gzip or deflate");
  }
  return Inflate(std::move(message), max_message_bytes_);
}

void Deframer::Clear() {
  std::string().swap(buffer_);
  taken_ = 0;
}

size_t Deframer::NextLength() const {
  return boost::endian::load_big_u32(reinterpret_cast<const uint8_t*>(&buffer_[taken_ + 1]));
}

}  // namespace roundel::net
