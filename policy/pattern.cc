#include "policy/pattern.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/status.h"
#include "item/messages.h"
#include "item/utf8.h"

namespace roundel::policy {
namespace {

constexpr char16_t kAnyRun = 256;
constexpr char16_t kAnyCharacter = 257;
constexpr char16_t kNameVariable = 258;
constexpr char16_t kIdVariable = 259;

absl::StatusOr<char16_t> SymbolOfVariable(std::string_view name) {
  if (name == "*" || name == "?" || name == "$") return static_cast<char16_t>(name.front());
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  if (lower == "aws:username") return kNameVariable;
  if (lower == "aws:userid") return kIdVariable;
  return Invalid("the variable ${{{}}} is not supported; use ${{aws:username}} or ${{aws:userid}}",
                 item::Excerpt(name));
}

// Takes text that is not empty.
size_t FirstCharacterBytes(std::string_view text) {
  return std::find_if_not(text.begin() + 1, text.end(), item::ContinuesCharacter) - text.begin();
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Parse(std::string_view text, Syntax syntax) {
  Pattern pattern;
  pattern.ignore_case_ = syntax.ignore_case;
  for (size_t at = 0; at < text.size(); ++at) {
    char16_t symbol = static_cast<unsigned char>(text[at]);
    if (syntax.variables && text.substr(at).starts_with("${")) {
      const size_t end = text.find('}', at);
      if (end == std::string_view::npos) return Invalid("a variable has no closing brace");
      ASSIGN_OR_RETURN(symbol, SymbolOfVariable(text.substr(at + 2, end - at - 2)));
      at = end;
    } else if (syntax.wildcards && (symbol == '*' || symbol == '?')) {
      symbol = symbol == '*' ? kAnyRun : kAnyCharacter;
    }
    pattern.symbols_ += symbol;
  }
  return pattern;
}

// After a mismatch only the last `*` takes another character, since whatever an earlier one could
// take, it can too.
bool Pattern::Matches(std::string_view text, const Request& request) const {
  size_t next = 0;
  size_t after_run = 0;
  std::string_view text_after_run;
  while (--request.steps >= 0) {
    if (next == symbols_.size()) {
      if (text.empty()) return true;
    } else if (symbols_[next] == kAnyRun) {
      after_run = ++next;
      text_after_run = text;
      if (next == symbols_.size()) return true;
      continue;
    } else if (const size_t bytes = Consume(symbols_[next], text, request); bytes > 0) {
      text.remove_prefix(bytes);
      ++next;
      continue;
    }
    if (text_after_run.empty()) return false;
    text_after_run.remove_prefix(FirstCharacterBytes(text_after_run));
    text = text_after_run;
    next = after_run;
  }
  return false;
}

size_t Pattern::Consume(char16_t symbol, std::string_view text, const Request& request) const {
  if (text.empty()) return 0;
  if (symbol == kAnyCharacter) return FirstCharacterBytes(text);
  const char byte = static_cast<char>(symbol);
  std::string_view wanted(&byte, 1);
  if (symbol == kNameVariable) wanted = request.user_name;
  if (symbol == kIdVariable) wanted = request.user_id;
  const auto same = [this](char left, char right) {
    return left == right ||
           (ignore_case_ && absl::ascii_tolower(left) == absl::ascii_tolower(right));
  };
  return std::ranges::equal(wanted, text.substr(0, wanted.size()), same) ? wanted.size() : 0;
}

}  // namespace roundel::policy
