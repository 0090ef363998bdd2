#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace roundel::item {

enum class Symbol : uint8_t {
  kEnd,
  kStray,  // A character that begins no lexeme.
  kName,
  kNamePlaceholder,
  kValuePlaceholder,
  kInteger,
  kOpen,
  kClose,
  kOpenBracket,
  kCloseBracket,
  kDot,
  kComma,
  kComparator,
  kSign,  // + or -.
  kAnd,
  kOr,
  kNot,
  kBetween,
  kIn,
  kVerb,  // SET, REMOVE, ADD or DELETE.
};

struct Lexeme {
  Symbol symbol = Symbol::kEnd;
  // A part of the expression.
  std::string_view text;
  // A keyword in capitals; otherwise the same as `text`.
  std::string_view spelling;
};

// Ends with kEnd, whose text is empty and lies at the end of `expression`.
std::vector<Lexeme> Lex(std::string_view expression);

// The lexeme with which `text`, which is not empty, begins.
Lexeme FirstLexeme(std::string_view text);

}  // namespace roundel::item
