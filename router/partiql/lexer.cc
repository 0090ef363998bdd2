#include "router/partiql/lexer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/status.h"
#include "item/utf8.h"

namespace roundel::router::partiql {
namespace {

constexpr auto kPairs = std::to_array<std::string_view>({"<<", ">>", "<=", ">=", "<>", "!=", "||"});
constexpr std::string_view kSingles = "()[]{},.:;?=<>+-*/%";

bool FitsWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$'; }

// Where it finds no lexeme, AWS says no more than that the statement is malformed.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  absl::StatusOr<Lexeme> Next() {
    RETURN_IF_ERROR(SkipBlanks());
    const Position start = here_;
    const std::string_view before = rest_;
    ASSIGN_OR_RETURN(Lexeme lexeme, Read());
    lexeme.at = start;
    lexeme.at.length = item::Utf16Length(before.substr(0, before.size() - rest_.size()));
    return lexeme;
  }

 private:
  using Kind = Lexeme::Kind;

  absl::Status SkipBlanks() {
    while (true) {
      if (absl::ascii_isspace(At(0))) {
        Take(1);
      } else if (rest_.starts_with("--")) {
        Take(std::min(rest_.find('\n'), rest_.size()));
      } else if (rest_.starts_with("/*")) {
        const size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return Malformed("");
        Take(end + 2);
      } else {
        return absl::OkStatus();
      }
    }
  }

  absl::StatusOr<Lexeme> Read() {
    if (rest_.empty()) return Lexeme();
    const char first = At(0);
    if (first == '\'') return ReadQuoted(Kind::kString);
    if (first == '"') return ReadQuoted(Kind::kQuotedName);
    if (absl::ascii_isdigit(first == '.' ? At(1) : first)) return ReadNumber();
    if (FitsWord(first)) return Lexeme{Kind::kWord, Take(EndOfRun(0, FitsWord))};
    if (std::ranges::count(kPairs, rest_.substr(0, 2)) > 0) return Lexeme{Kind::kSymbol, Take(2)};
    if (kSingles.find(first) != std::string_view::npos) return Lexeme{Kind::kSymbol, Take(1)};
    return Malformed("");
  }

  // A quote within is written twice.
  absl::StatusOr<Lexeme> ReadQuoted(Kind kind) {
    const char quote = At(0);
    std::string text;
    while (true) {
      const size_t end = rest_.find(quote, 1);
      if (end == std::string_view::npos) return Malformed(fmt::format("Unclosed {}", quote));
      text += Take(end + 1).substr(1, end - 1);
      if (At(0) != quote) return Lexeme{kind, std::move(text)};
      text += quote;
    }
  }

  absl::StatusOr<Lexeme> ReadNumber() {
    const size_t point = EndOfRun(0, absl::ascii_isdigit);
    const size_t end = At(point) == '.' ? EndOfRun(point + 1, absl::ascii_isdigit) : point;
    const size_t digits = end + (At(end + 1) == '+' || At(end + 1) == '-' ? 2 : 1);
    if (absl::ascii_tolower(At(end)) != 'e' || !absl::ascii_isdigit(At(digits))) {
      return Lexeme{Kind::kNumber, Take(end)};
    }
    // As in Java's decimals, both the exponent and the scale have 32 bits.
    std::string text = Take(EndOfRun(digits, absl::ascii_isdigit));
    const int64_t decimals = end > point ? end - point - 1 : 0;
    int32_t exponent = 0;
    if (!absl::SimpleAtoi(text.substr(end + 1), &exponent) ||
        decimals - exponent > std::numeric_limits<int32_t>::max()) {
      return Malformed("");
    }
    return Lexeme{Kind::kNumber, std::move(text)};
  }

  char At(size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }

  template <typename Fits>
  size_t EndOfRun(size_t offset, Fits fits) const {
    while (fits(At(offset))) ++offset;
    return offset;
  }

  std::string Take(size_t bytes) {
    std::string taken(rest_.substr(0, bytes));
    rest_.remove_prefix(bytes);
    for (const char c : taken) {
      if (c == '\n') {
        here_ = {.line = here_.line + 1};
      } else if (!item::ContinuesCharacter(c)) {
        ++here_.column;
      }
    }
    return taken;
  }

  std::string_view rest_;
  Position here_;
};

constexpr auto kReserved = std::to_array<std::string_view>(
    {"ALL",    "AND",      "AS",    "ASC",    "BETWEEN", "BY",     "CROSS",     "DELETE",
     "DESC",   "DISTINCT", "FALSE", "FROM",   "GROUP",   "HAVING", "IN",        "INNER",
     "INSERT", "INTO",     "IS",    "JOIN",   "LIKE",    "LIMIT",  "MISSING",   "NOT",
     "NULL",   "ON",       "OR",    "ORDER",  "OUTER",   "REMOVE", "RETURNING", "SELECT",
     "SET",    "TRUE",     "UNION", "UPDATE", "VALUE",   "VALUES", "WHERE"});
static_assert(std::ranges::is_sorted(kReserved));

}  // namespace

std::string Position::ToString() const { return fmt::format("{}:{}:{}", line, column, length); }

absl::StatusOr<std::vector<Lexeme>> Lex(std::string_view text) {
  Lexer lexer(text);
  std::vector<Lexeme> lexemes;
  do {
    ASSIGN_OR_RETURN(lexemes.emplace_back(), lexer.Next());
  } while (lexemes.back().kind != Lexeme::Kind::kEnd);
  return lexemes;
}

absl::Status Malformed(std::string_view detail) {
  return Invalid("Statement wasn't well formed, can't be processed: {}", detail);
}

const Lexeme& Cursor::Peek(size_t ahead) const {
  return lexemes_[std::min(next_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& Cursor::Take() {
  const Lexeme& taken = Peek();
  ++next_;
  return taken;
}

bool Cursor::Sees(std::string_view text, size_t ahead) const {
  const Lexeme& next = Peek(ahead);
  return (next.kind == Lexeme::Kind::kWord || next.kind == Lexeme::Kind::kSymbol) &&
         absl::EqualsIgnoreCase(next.text, {text.data(), text.size()});
}

bool Cursor::Accept(std::string_view text) {
  if (!Sees(text)) return false;
  ++next_;
  return true;
}

void Cursor::Expect(std::string_view text) {
  if (!Accept(text)) Fail(Malformed(fmt::format("Expected {} at {}", text, Peek().at.ToString())));
}

bool Cursor::SeesName() const {
  const Lexeme& next = Peek();
  if (next.kind != Lexeme::Kind::kWord) return next.kind == Lexeme::Kind::kQuotedName;
  const std::string word = absl::AsciiStrToUpper(next.text);
  return !std::ranges::binary_search(kReserved, std::string_view(word));
}

void Cursor::Fail(absl::Status status) {
  status_.Update(std::move(status));
  next_ = lexemes_.size();
}

}  // namespace roundel::router::partiql
