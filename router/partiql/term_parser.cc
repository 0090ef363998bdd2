#include "router/partiql/term_parser.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "base/status.h"
#include "item/limits.h"

namespace roundel::router::partiql {
namespace {

bool SeesAny(const Cursor& cursor, std::initializer_list<std::string_view> texts,
             size_t ahead = 0) {
  return std::ranges::any_of(texts,
                             [&](std::string_view text) { return cursor.Sees(text, ahead); });
}

bool SeesComparator(const Cursor& cursor) {
  return SeesAny(cursor, {"=", "<>", "!=", "<", "<=", ">", ">=", "LIKE"});
}

// DynamoDB has only the first two, but names the others when it refuses them.
bool SeesArithmetic(const Cursor& cursor) {
  return SeesAny(cursor, {"+", "-", "*", "/", "%", "||"});
}

absl::Status MissingRightSide() {
  return Malformed("Missing right-hand side expression of infix operator");
}

absl::Status TooDeep() {
  return Invalid("The statement is nested more than {} levels deep", kMaxDepth);
}

}  // namespace

absl::Status EmptyPathComponent() { return Invalid("Path component cannot be an empty string"); }

Term TermParser::ReadTerm() {
  if (depth_ == kMaxDepth) {
    cursor_.Fail(TooDeep());
    return {};
  }
  ++depth_;
  Term term = ReadChain("OR", &TermParser::ReadConjunction);
  --depth_;
  return term;
}

Term TermParser::ReadChain(std::string_view word, Term (TermParser::*read)()) {
  Term first = (this->*read)();
  if (!cursor_.Sees(word)) return first;
  Term chain = TakeOperator(std::move(first));
  do {
    if (cursor_.SeesEnd()) cursor_.Fail(MissingRightSide());
    Adopt(chain, (this->*read)());
  } while (cursor_.Accept(word));
  return chain;
}

Term TermParser::ReadConjunction() { return ReadChain("AND", &TermParser::ReadNegation); }

Term TermParser::ReadNegation() {
  bool negated = false;
  while (cursor_.Accept("NOT")) negated = !negated;
  return negated ? Negated(ReadTest()) : ReadTest();
}

Term TermParser::ReadTest() {
  Term subject = ReadSum();
  if (cursor_.Sees("IS")) return ReadTypeTest(std::move(subject));
  const bool negated = SeesAny(cursor_, {"BETWEEN", "IN", "LIKE"}, 1) && cursor_.Accept("NOT");
  if (!SeesComparator(cursor_) && !SeesAny(cursor_, {"BETWEEN", "IN"})) return subject;

  Term test = TakeOperator(std::move(subject));
  Adopt(test, test.text == "IN" ? ReadCandidates() : ReadSum());
  if (test.text == "BETWEEN") {
    cursor_.Expect("AND");
    Adopt(test, ReadSum());
  }
  if (negated) return Negated(std::move(test));
  return test;
}

Term TermParser::ReadTypeTest(Term subject) {
  Term test = TakeOperator(std::move(subject));
  const bool negated = cursor_.Accept("NOT");
  if (cursor_.Peek().kind != Lexeme::Kind::kWord) cursor_.Fail(Malformed("Expected type name"));
  Term type = Take(Term::Kind::kConstant);
  if (SeesAny(cursor_, {"PRECISION", "VARYING"})) type.text += " " + Take(type.kind).text;
  if (cursor_.Accept("(")) type = ReadElements(std::move(type), ")");  // As in VARCHAR(10).
  Adopt(test, std::move(type));
  if (negated) return Negated(std::move(test));
  return test;
}

Term TermParser::ReadCandidates() {
  return cursor_.Sees("(") ? ReadElements(Take(Term::Kind::kList), ")") : ReadSum();
}

Term TermParser::ReadSum() {
  Term sum = ReadPrimary();
  while (SeesArithmetic(cursor_)) {
    sum = TakeOperator(std::move(sum));
    Adopt(sum, ReadPrimary());
  }
  return sum;
}

Term TermParser::ReadPrimary() {
  const Lexeme& next = cursor_.Peek();
  if (next.kind == Lexeme::Kind::kString) return Take(Term::Kind::kString);
  if (next.kind == Lexeme::Kind::kNumber) return Take(Term::Kind::kNumber);
  if (SeesAny(cursor_, {"-", "+"}) && cursor_.Peek(1).kind == Lexeme::Kind::kNumber) {
    Term number = Take(Term::Kind::kNumber);
    number.text += cursor_.Take().text;
    return number;
  }
  if (SeesAny(cursor_, {"TRUE", "FALSE", "NULL", "MISSING"})) return Take(Term::Kind::kConstant);
  if (cursor_.Sees("[")) return ReadElements(Take(Term::Kind::kList), "]");
  if (cursor_.Sees("<<")) return ReadElements(Take(Term::Kind::kBag), ">>");
  if (cursor_.Sees("{")) return ReadTuple();
  if (cursor_.Sees("?")) {
    Term parameter = Take(Term::Kind::kParameter);
    parameter.parameter = parameters_++;
    return parameter;
  }
  if (cursor_.Accept("(")) {
    Term inner = ReadTerm();
    cursor_.Expect(")");
    return inner;
  }
  if (!cursor_.SeesName()) {
    FailAtTerm();
    return {};
  }
  if (next.kind == Lexeme::Kind::kWord && cursor_.Sees("(", 1)) return ReadCall();
  return {.kind = Term::Kind::kPath, .text = next.text, .at = next.at, .path = ReadPath()};
}

Term TermParser::ReadCall() {
  Term call = Take(Term::Kind::kCall);
  absl::AsciiStrToLower(&call.text);
  cursor_.Expect("(");
  // So that COUNT(*) is refused for what it is.
  if (cursor_.Sees(")", 1)) cursor_.Accept("*");
  return ReadElements(std::move(call), ")");
}

Term TermParser::ReadTuple() {
  Term tuple = Take(Term::Kind::kTuple);
  if (cursor_.Accept("}")) return tuple;
  do {
    Adopt(tuple, ReadTerm());
    cursor_.Expect(":");
    Adopt(tuple, ReadTerm());
  } while (cursor_.Accept(","));
  cursor_.Expect("}");
  return tuple;
}

Term TermParser::ReadElements(Term term, std::string_view closing) {
  if (cursor_.Accept(closing)) return term;
  do {
    Adopt(term, ReadTerm());
  } while (cursor_.Accept(","));
  cursor_.Expect(closing);
  return term;
}

item::Path TermParser::ReadPath() {
  if (!cursor_.SeesName()) cursor_.Fail(Malformed("Expected identifier for simple path"));
  item::Path path{cursor_.Take().text};
  while (SeesAny(cursor_, {".", "["})) {
    if (cursor_.Take().text == "[") {
      path.steps.push_back(ReadSubscript());
    } else if (cursor_.SeesName()) {
      path.steps.emplace_back(cursor_.Take().text);
    } else {
      cursor_.Fail(Malformed("Invalid path dot component"));
    }
  }
  if (path.attribute.empty() || std::ranges::count(path.steps, item::PathStep("")) > 0) {
    cursor_.Fail(EmptyPathComponent());
  }
  if (path.steps.size() >= item::kMaxNesting) {
    cursor_.Fail(Invalid("The document path has too many nesting levels; nesting levels: {}",
                         path.steps.size() + 1));
  }
  return path;
}

item::PathStep TermParser::ReadSubscript() {
  const Lexeme& subscript = cursor_.Take();
  const bool named = subscript.kind == Lexeme::Kind::kString;
  int32_t index = 0;
  if (!named &&
      (subscript.kind != Lexeme::Kind::kNumber || !absl::SimpleAtoi(subscript.text, &index))) {
    cursor_.Fail(Invalid("List index is not within the allowable range; index: [{}] at {}",
                         subscript.text, subscript.at.ToString()));
  }
  cursor_.Expect("]");
  if (named) return subscript.text;
  return static_cast<uint32_t>(index);
}

Term TermParser::Take(Term::Kind kind) {
  const Lexeme& lexeme = cursor_.Take();
  Term term{.kind = kind, .text = lexeme.text, .at = lexeme.at};
  if (lexeme.kind == Lexeme::Kind::kWord) absl::AsciiStrToUpper(&term.text);
  return term;
}

Term TermParser::TakeOperator(Term left) {
  Term term = Take(Term::Kind::kOperator);
  if (cursor_.SeesEnd()) cursor_.Fail(MissingRightSide());
  Adopt(term, std::move(left));
  return term;
}

Term TermParser::Negated(Term term) {
  Term negation{.kind = Term::Kind::kOperator, .text = "NOT", .at = term.at};
  Adopt(negation, std::move(term));
  return negation;
}

void TermParser::Adopt(Term& parent, Term child) {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kMaxDepth) cursor_.Fail(TooDeep());
  parent.children.push_back(std::move(child));
}

void TermParser::FailAtTerm() {
  if (SeesComparator(cursor_) || SeesArithmetic(cursor_) ||
      SeesAny(cursor_, {"AND", "OR", "NOT", "IS", "IN", "BETWEEN"})) {
    cursor_.Fail(Malformed("Unexpected operator"));
  } else if (cursor_.Peek().kind == Lexeme::Kind::kWord) {
    cursor_.Fail(Malformed("Unexpected keyword"));
  } else {
    cursor_.Fail(Malformed("Unexpected term"));
  }
}

}  // namespace roundel::router::partiql
