#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "policy/request.h"

namespace roundel::policy {

// A string of a policy, with its wildcards and variables.
class Pattern {
 public:
  struct Syntax {
    // `*` stands for any run of characters, and `?` for one.
    bool wildcards = false;
    // ${aws:username} and ${aws:userid} stand for the caller's, and ${*}, ${?} and ${$} for those
    // characters.
    bool variables = false;
    // Of ASCII letters.
    bool ignore_case = false;
  };

  static absl::StatusOr<Pattern> Parse(std::string_view text, Syntax syntax);

  // What a variable stands for is never a wildcard. It fails once the request's steps are used up.
  bool Matches(std::string_view text, const Request& request) const;

 private:
  // How many bytes at the start of `text` match the symbol, if it is no `*`. Zero is no match.
  size_t Consume(char16_t symbol, std::string_view text, const Request& request) const;

  // Bytes, and above them the wildcards and variables.
  std::u16string symbols_;
  bool ignore_case_ = false;
};

}  // namespace roundel::policy
