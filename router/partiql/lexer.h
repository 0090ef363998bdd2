#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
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

// A parser's place among the lexemes. A failure is kept and moves the cursor to the end, so a
// parser runs out by itself and checks status() once.
class Cursor {
 public:
  explicit Cursor(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  // These stay on the kEnd once they reach it.
  const Lexeme& Peek(size_t ahead = 0) const;
  const Lexeme& Take();

  // `text` is a symbol, or a word in any case.
  bool Sees(std::string_view text, size_t ahead = 0) const;
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  // A quoted name, or a word that is not reserved.
  bool SeesName() const;
  // The end, or the semicolon before it.
  bool SeesEnd() const { return Peek().kind == Lexeme::Kind::kEnd || Sees(";"); }

  void Fail(absl::Status status);
  const absl::Status& status() const { return status_; }

 private:
  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  absl::Status status_;
};

}  // namespace roundel::router::partiql
