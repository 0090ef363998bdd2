// The two kinds of value that most records have. One that is absent reads as zero, or as empty.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/check.h"

namespace roundel::store {

inline std::string EncodeNumber(uint64_t number) {
  std::string bytes;
  AppendFixed64(bytes, number);
  return bytes;
}

inline uint64_t DecodeNumber(const std::optional<std::string>& record) {
  if (!record) return 0;
  CHECK(record->size() == sizeof(uint64_t), "a stored number is malformed");
  return ByteReader(*record).Fixed64();
}

template <typename Message>
Message Decode(std::optional<std::string_view> record) {
  Message message;
  if (record) {
    CHECK(message.ParseFromArray(record->data(), static_cast<int>(record->size())),
          "a stored " + std::string(message.GetTypeName()) + " is malformed");
  }
  return message;
}

}  // namespace roundel::store
