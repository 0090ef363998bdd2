#include "item/messages.h"

#include <absl/strings/escaping.h>

#include "base/status.h"
#include "item/utf8.h"

namespace roundel::item {

std::string Excerpt(std::string_view text) {
  size_t length = 512;
  if (text.size() <= length) return std::string(text);
  while (length > 0 && ContinuesCharacter(text[length])) --length;
  return fmt::format("{}...", text.substr(0, length));
}

std::string Base64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

absl::Status InvalidParameter(std::string_view reason) {
  return Invalid("One or more parameter values were invalid: {}", reason);
}

}  // namespace roundel::item
