// The syntax of AWS's config and credentials files.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace roundel::transfer {

// Settings by their names in lower case. One that is indented under `s3 =` is named "s3.NAME".
using IniSection = std::map<std::string, std::string, std::less<>>;
// Sections by their headings, whose words are unquoted and one space apart: "profile work".
using IniSections = std::map<std::string, IniSection, std::less<>>;

// An error gives the number of a line, and never its text, which may be a secret.
absl::StatusOr<IniSections> ParseIni(std::string_view text);

}  // namespace roundel::transfer
