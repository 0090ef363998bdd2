// Parts of the messages that several files of item/ give.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

namespace roundel::item {

// The start of a user's text, so that a message stays short enough for a gRPC trailer.
std::string Excerpt(std::string_view text);
std::string Base64(std::string_view bytes);

// "One or more parameter values were invalid: " and the reason.
absl::Status InvalidParameter(std::string_view reason);

}  // namespace roundel::item
