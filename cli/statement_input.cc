#include "cli/statement_input.h"

#include <absl/strings/ascii.h>

#include <cstdio>

#include "base/status.h"

namespace roundel::cli {
namespace {

// Well above what a router accepts, so that it is the one to explain its limit.
constexpr size_t kMaxStatementBytes = size_t{1} << 20;

}  // namespace

absl::StatusOr<std::string> StatementInput::Next() {
  statement_.clear();
  for (int c = Read(); c != EOF; c = Read()) {
    if (c == ';' && place_ == Place::kCode) {
      if (statement_.empty()) continue;
      return statement_;
    }
    const Place before = place_;
    const std::string taken = Advance(static_cast<char>(c));
    if (statement_.empty()) {
      const bool comment = before != Place::kCode || taken.size() > 1;
      if (comment || absl::ascii_isspace(c)) continue;
      first_line_ = line_;
    }
    statement_ += taken;
    if (statement_.size() > kMaxStatementBytes) {
      return Invalid("line {}: no semicolon ends the statement within 1 MB", first_line_);
    }
  }
  if (std::ferror(stdin) != 0) return absl::DataLossError("cannot read standard input");
  if (place_ == Place::kBlockComment) return Invalid("the input ends inside a comment");
  return statement_;
}

std::string StatementInput::Advance(char c) {
  switch (place_) {
    case Place::kCode:
      if (c == '\'') place_ = Place::kString;
      if (c == '"') place_ = Place::kName;
      if (c == '-' && Accept('-')) {
        place_ = Place::kLineComment;
        return "--";
      }
      if (c == '/' && Accept('*')) {
        place_ = Place::kBlockComment;
        return "/*";
      }
      break;
    case Place::kString:
      if (c == '\'') place_ = Place::kCode;
      break;
    case Place::kName:
      if (c == '"') place_ = Place::kCode;
      break;
    case Place::kLineComment:
      if (c == '\n') place_ = Place::kCode;
      break;
    case Place::kBlockComment:
      if (c == '*' && Accept('/')) {
        place_ = Place::kCode;
        return "*/";
      }
      break;
  }
  return {c};
}

int StatementInput::Read() {
  if (std::feof(stdin) != 0) return EOF;
  if (at_line_start_) {
    ++line_;
    if (prompts_) std::fputs(statement_.empty() ? "roundel> " : "      -> ", stderr);
  }
  const int c = std::getchar();
  at_line_start_ = c == '\n';
  if (c == EOF && prompts_) std::fputc('\n', stderr);
  return c;
}

bool StatementInput::Accept(char c) {
  const int next = std::getchar();
  if (next != c) std::ungetc(next, stdin);
  return next == c;
}

}  // namespace roundel::cli
