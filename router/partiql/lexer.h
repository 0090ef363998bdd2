#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace roundel::router::partiql {

// Counted in characters, from 1.
struct Position {
  uint32_t line = 1;
  uint32_t column = 1;
  uint32_t length = 0;

  // "line:column:length", as AWS's messages end.
  std::string ToString() const;
};

struct Lexeme {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  // Without its quotes.
  std::string text;
  Position at;
};

// Drops spaces and comments. The last lexeme, and no other, is a kEnd.
absl::StatusOr<std::vector<Lexeme>> Lex(std::string_view text);

// The error for a statement that does not follow the grammar.
absl::Status Malformed(std::string_view detail);

}  // namespace roundel::router::partiql
