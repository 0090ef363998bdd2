#include "transfer/ini.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/status.h"

namespace roundel::transfer {
namespace {

constexpr std::string_view kIniBlanks = " \t\r";

std::string_view WithoutIniBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kIniBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kIniBlanks) + 1);
}

std::string IniHeading(std::string_view text) {
  std::string heading(text);
  std::erase_if(heading, [](char c) { return c == '"' || c == '\''; });
  std::ranges::replace(heading, '\t', ' ');
  absl::RemoveExtraAsciiWhitespace(&heading);
  return heading;
}

}  // namespace

absl::StatusOr<IniSections> ParseIni(std::string_view text) {
  IniSections sections;
  IniSection* section = nullptr;
  // The last setting that was not nested in another.
  std::string outer;
  size_t outer_indent = 0;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view whole = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    const std::string_view line = WithoutIniBlanks(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      const size_t end = line.find(']');
      if (end == std::string_view::npos) return Invalid("line {}: the heading has no ]", number);
      section = &sections[IniHeading(line.substr(1, end - 1))];
      outer.clear();
      continue;
    }
    if (section == nullptr) return Invalid("line {}: a [heading] must come first", number);

    const size_t indent = whole.find_first_not_of(kIniBlanks);
    const bool nested = !outer.empty() && indent > outer_indent;
    const size_t equals = line.find_first_of("=:");
    if (equals == std::string_view::npos || equals == 0) {
      // A value of several lines, which none of the settings that we read is.
      if (nested) continue;
      return Invalid("line {}: expected NAME = VALUE", number);
    }
    std::string name(WithoutIniBlanks(line.substr(0, equals)));
    absl::AsciiStrToLower(&name);
    if (nested) {
      name = fmt::format("{:.256}.{}", outer, name);
    } else {
      outer = name;
      outer_indent = indent;
    }
    (*section)[name] = WithoutIniBlanks(line.substr(equals + 1));
  }
  return sections;
}

}  // namespace roundel::transfer
