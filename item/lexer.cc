#include "item/lexer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

#include "item/utf8.h"

namespace roundel::item {
namespace {

using Spelling = std::pair<std::string_view, Symbol>;

constexpr auto kKeywords = std::to_array<Spelling>({
    {"AND", Symbol::kAnd},
    {"OR", Symbol::kOr},
    {"NOT", Symbol::kNot},
    {"BETWEEN", Symbol::kBetween},
    {"IN", Symbol::kIn},
    {"SET", Symbol::kVerb},
    {"REMOVE", Symbol::kVerb},
    {"ADD", Symbol::kVerb},
    {"DELETE", Symbol::kVerb},
});

// Each comes before those that are its prefixes.
constexpr auto kPunctuation = std::to_array<Spelling>({
    {"<>", Symbol::kComparator},
    {"<=", Symbol::kComparator},
    {">=", Symbol::kComparator},
    {"=", Symbol::kComparator},
    {"<", Symbol::kComparator},
    {">", Symbol::kComparator},
    {"(", Symbol::kOpen},
    {")", Symbol::kClose},
    {"[", Symbol::kOpenBracket},
    {"]", Symbol::kCloseBracket},
    {".", Symbol::kDot},
    {",", Symbol::kComma},
    {"+", Symbol::kSign},
    {"-", Symbol::kSign},
});

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The first byte, and all that follow it and satisfy `continues`.
template <typename Continues>
std::string_view LeadingRun(std::string_view text, Continues continues) {
  return {text.begin(), std::find_if_not(text.begin() + 1, text.end(), continues)};
}

Lexeme Plain(Symbol symbol, std::string_view text) { return {symbol, text, text}; }

Lexeme KeywordOrName(std::string_view word) {
  for (const auto& [keyword, symbol] : kKeywords) {
    if (std::ranges::equal(word, keyword, {}, absl::ascii_toupper)) return {symbol, word, keyword};
  }
  return Plain(Symbol::kName, word);
}

}  // namespace

Lexeme FirstLexeme(std::string_view text) {
  const char first = text.front();
  if (absl::ascii_isalpha(first)) return KeywordOrName(LeadingRun(text, IsWordCharacter));
  if (first == '0') return Plain(Symbol::kInteger, text.substr(0, 1));
  if (absl::ascii_isdigit(first)) {
    return Plain(Symbol::kInteger, LeadingRun(text, absl::ascii_isdigit));
  }
  if ((first == '#' || first == ':') && text.size() > 1 && IsWordCharacter(text[1])) {
    return Plain(first == '#' ? Symbol::kNamePlaceholder : Symbol::kValuePlaceholder,
                 LeadingRun(text, IsWordCharacter));
  }
  for (const auto& [mark, symbol] : kPunctuation) {
    if (text.starts_with(mark)) return Plain(symbol, text.substr(0, mark.size()));
  }
  return Plain(Symbol::kStray, LeadingRun(text, ContinuesCharacter));
}

std::vector<Lexeme> Lex(std::string_view expression) {
  std::vector<Lexeme> lexemes;
  while (true) {
    expression.remove_prefix(std::min(expression.find_first_not_of(" \t\r\n"), expression.size()));
    if (expression.empty()) break;
    lexemes.push_back(FirstLexeme(expression));
    expression.remove_prefix(lexemes.back().text.size());
  }
  lexemes.push_back(Plain(Symbol::kEnd, expression));
  return lexemes;
}

}  // namespace roundel::item
