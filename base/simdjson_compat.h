// What differs between the releases of simdjson.
#pragma once

#include <simdjson.h>

#include <string_view>

namespace roundel {

// Newer releases put the name of the code first, and may go on to call the error fatal.
inline std::string_view JsonErrorMessage(simdjson::error_code error) {
  std::string_view message = simdjson::error_message(error);
  const size_t name = message.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_8");
  if (message.substr(name).starts_with(": ")) message.remove_prefix(name + 2);
  return message.substr(0, message.find(" This is a fatal"));
}

// Newer releases have a code of their own for an integer that is too long.
inline bool IsJsonNumberError(simdjson::error_code error) {
  return error == simdjson::NUMBER_ERROR ||
         std::string_view(simdjson::error_message(error)).starts_with("BIGINT_ERROR");
}

}  // namespace roundel
