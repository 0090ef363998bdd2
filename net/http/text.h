// Splitting the lists that header fields hold.
#pragma once

#include <algorithm>
#include <string_view>

namespace roundel::net::http {

// Returns what comes before the first `separator`, or all of `text`, and leaves what comes after.
inline std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace roundel::net::http
