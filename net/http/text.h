// Reading what header fields and queries hold.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

namespace roundel::net::http {

// Returns what comes before the first `separator`, or all of `text`, and leaves what comes after.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// A `%` without two hex digits after it stands for itself.
inline std::string PercentDecode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(&text[1], text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escaped ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

}  // namespace roundel::net::http
