#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace roundel::item {

inline bool ContinuesCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) == 0x80; }

// The length of UTF-8 text in UTF-16 code units, which is how DynamoDB's size() counts.
inline size_t Utf16Length(std::string_view text) {
  size_t units = 0;
  for (const char byte : text) {
    if (!ContinuesCharacter(byte)) units += static_cast<uint8_t>(byte) >= 0xf0 ? 2 : 1;
  }
  return units;
}

}  // namespace roundel::item
