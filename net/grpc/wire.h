// What gRPC adds to HTTP/2: framed messages, and the values of a few headers. There is no I/O here.
#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace roundel::net {

// Reads `grpc-timeout`. One of over a year is a year.
std::optional<Duration> ParseGrpcTimeout(std::string_view text);
// For `grpc-message`.
std::string PercentEncode(std::string_view text);
// For a header whose name ends in `-bin`.
std::string UnpaddedBase64(std::string_view bytes);

// The message, behind its prefix.
std::string Framed(const google::protobuf::MessageLite& message);

// Cuts the bytes of a call into messages, and inflates those that are compressed.
class Deframer {
 public:
  enum class Encoding { kIdentity, kZlib, kUnknown };

  // Of a message, before and after inflating.
  static constexpr size_t kMaxMessageBytes = size_t{32} << 20;

  void set_max_message_bytes(size_t bytes) { max_message_bytes_ = bytes; }
  // Takes the value of `grpc-encoding`.
  void SetEncoding(std::string_view name);
  Encoding encoding() const { return encoding_; }

  void Add(std::string_view bytes);
  // How many bytes have been added and not taken.
  size_t held() const { return buffer_.size() - taken_; }
  // Whether Take has something to say. A message that is too long is known from its prefix.
  bool ready() const;
  // Nothing can follow a failure.
  absl::StatusOr<std::string> Take();
  void Clear();

 private:
  size_t NextLength() const;

  Encoding encoding_ = Encoding::kIdentity;
  size_t max_message_bytes_ = kMaxMessageBytes;
  std::string buffer_;
  size_t taken_ = 0;
};

}  // namespace roundel::net
