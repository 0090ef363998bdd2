#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace roundel::cli {

// Cuts standard input into PartiQL statements, at semicolons outside quotes and comments.
class StatementInput {
 public:
  // Prompts go to standard error.
  explicit StatementInput(bool prompts) : prompts_(prompts) {}

  // Returns as soon as a statement has arrived; the last needs no semicolon. Empty at the end.
  absl::StatusOr<std::string> Next();
  // Where that statement began, from 1.
  size_t line() const { return first_line_; }

 private:
  enum class Place : uint8_t { kCode, kString, kName, kLineComment, kBlockComment };

  // Takes the next character. Returns it with its second, if the two open or close a comment.
  std::string Advance(char c);
  int Read();
  bool Accept(char c);

  bool prompts_;
  Place place_ = Place::kCode;
  // Without the blanks and comments before it.
  std::string statement_;
  bool at_line_start_ = true;
  size_t line_ = 0;
  size_t first_line_ = 0;
};

}  // namespace roundel::cli
