#include "router/partiql/cursor.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace roundel::router::partiql {
namespace {

constexpr auto kReserved = std::to_array<std::string_view>(
    {"ALL",    "AND",      "AS",    "ASC",    "BETWEEN", "BY",     "CROSS",     "DELETE",
     "DESC",   "DISTINCT", "FALSE", "FROM",   "GROUP",   "HAVING", "IN",        "INNER",
     "INSERT", "INTO",     "IS",    "JOIN",   "LIKE",    "LIMIT",  "MISSING",   "NOT",
     "NULL",   "ON",       "OR",    "ORDER",  "OUTER",   "REMOVE", "RETURNING", "SELECT",
     "SET",    "TRUE",     "UNION", "UPDATE", "VALUE",   "VALUES", "WHERE"});
static_assert(std::ranges::is_sorted(kReserved));

}  // namespace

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
