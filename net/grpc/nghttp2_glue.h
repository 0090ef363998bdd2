// For calling nghttp2, which is a C library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace roundel::net {

inline void Must(int result) { CHECK(result == 0, "nghttp2 has no memory, or was misused"); }

inline std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies the bytes, and does not change them.
inline uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
}

}  // namespace roundel::net
