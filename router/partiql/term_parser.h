#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "router/partiql/lexer.h"
#include "router/partiql/syntax.h"

namespace roundel::router::partiql {

absl::Status EmptyPathComponent();

// Reads the terms of one statement. What it returns after the cursor has failed means nothing.
class TermParser {
 public:
  explicit TermParser(Cursor& cursor) : cursor_(cursor) {}

  Term ReadTerm();
  item::Path ReadPath();

  // The question marks so far.
  size_t parameters() const { return parameters_; }

 private:
  // From the loosest binding to the tightest.
  Term ReadChain(std::string_view word, Term (TermParser::*read)());
  Term ReadConjunction();
  Term ReadNegation();
  Term ReadTest();
  Term ReadSum();
  Term ReadPrimary();

  Term ReadTypeTest(Term subject);
  Term ReadCandidates();
  Term ReadCall();
  Term ReadTuple();
  Term ReadElements(Term term, std::string_view closing);
  item::PathStep ReadSubscript();

  // Takes the next lexeme as a term.
  Term Take(Term::Kind kind);
  // The same for an operator, which must be followed by something.
  Term TakeOperator(Term left);
  Term Negated(Term term);
  void Adopt(Term& parent, Term child);
  void FailAtTerm();

  Cursor& cursor_;
  size_t depth_ = 0;
  size_t parameters_ = 0;
};

}  // namespace roundel::router::partiql
