#include "item/syntax.h"

#include <charconv>
#include <utility>

#include "base/status.h"
#include "item/lexer.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/reserved_words.h"

namespace roundel::item {
namespace {

// Recursive descent. The first failure skips to the end of the text, which ends every loop, so the
// rules need not check each step.
class SyntaxParser {
 public:
  SyntaxParser(std::string_view text, Grammar grammar)
      : text_(text), grammar_(grammar), lexemes_(Lex(text)) {}

  absl::StatusOr<ParsedText> Parse() {
    Syntax root = Root();
    Expect(Symbol::kEnd);
    RETURN_IF_ERROR(failure_);
    RETURN_IF_ERROR(bad_step_);
    return ParsedText{std::move(root), CountOperators()};
  }

 private:
  using Kind = Syntax::Kind;
  using Rule = Syntax (SyntaxParser::*)();

  Syntax Root() {
    if (grammar_ == Grammar::kCondition) return Disjunction();
    const bool update = grammar_ == Grammar::kUpdate;
    Syntax list;
    do {
      list.children.push_back(update ? Clause() : DocumentPath());
    } while (update ? At(Symbol::kVerb) : Accept(Symbol::kComma));
    return list;
  }

  // Conditions, from the loosest binding to the tightest.

  Syntax Disjunction() { return Chain(Symbol::kOr, &SyntaxParser::Conjunction); }
  Syntax Conjunction() { return Chain(Symbol::kAnd, &SyntaxParser::Negation); }

  Syntax Chain(Symbol connective, Rule rule) {
    Syntax first = (this->*rule)();
    if (!At(connective)) return first;
    Syntax chain{Kind::kOperator, Next().spelling};
    chain.children.push_back(std::move(first));
    while (Accept(connective)) chain.children.push_back((this->*rule)());
    return chain;
  }

  Syntax Negation() {
    if (!At(Symbol::kNot)) return Test();
    Syntax negation{Kind::kOperator, Take().spelling};
    negation.children.push_back(Nested(&SyntaxParser::Negation));
    return negation;
  }

  // A parenthesis here may open a condition or an operand, as in `(a) = :v`. Only its content
  // tells, so an operand that is alone in parentheses passes for a test until they close.
  Syntax Test() {
    const bool follows_open = position_ > 0 && lexemes_[position_ - 1].symbol == Symbol::kOpen;
    Syntax first = At(Symbol::kOpen) ? Group(&SyntaxParser::Disjunction) : Argument();
    if (first.kind == Kind::kOperator) return first;
    if (At(Symbol::kComparator)) return Infix(std::move(first));
    if (At(Symbol::kBetween)) return Between(std::move(first));
    if (At(Symbol::kIn)) return In(std::move(first));
    if (first.kind != Kind::kCall && !(follows_open && At(Symbol::kClose))) FailAtNext();
    return first;
  }

  Syntax Infix(Syntax left) {
    Syntax infix{Kind::kOperator, Take().spelling};
    infix.children.push_back(std::move(left));
    infix.children.push_back(Argument());
    return infix;
  }

  Syntax Between(Syntax subject) {
    Syntax between = Infix(std::move(subject));
    Expect(Symbol::kAnd);
    between.children.push_back(Argument());
    return between;
  }

  Syntax In(Syntax subject) {
    Syntax in{Kind::kOperator, Take().spelling};
    in.children.push_back(std::move(subject));
    AppendArguments(in);
    return in;
  }

  // Updates.

  Syntax Clause() {
    Syntax clause{Kind::kClause, Expect(Symbol::kVerb).spelling};
    do {
      Syntax action{Kind::kAction};
      action.children.push_back(DocumentPath());
      if (clause.text == "SET") {
        if (Next().text != "=") FailAtNext();
        Take();
        action.children.push_back(Sum());
      } else if (clause.text != "REMOVE") {
        action.children.push_back({Kind::kValue, Expect(Symbol::kValuePlaceholder).text});
      }
      clause.children.push_back(std::move(action));
    } while (Accept(Symbol::kComma));
    return clause;
  }

  // Has at most one sign.
  Syntax Sum() {
    Syntax first = At(Symbol::kOpen) ? Group(&SyntaxParser::Sum) : Argument();
    if (first.kind == Kind::kOperator || !At(Symbol::kSign)) return first;
    return Infix(std::move(first));
  }

  // Operands.

  Syntax Argument() {
    if (At(Symbol::kOpen)) return Group(&SyntaxParser::Argument);
    if (At(Symbol::kValuePlaceholder)) return {Kind::kValue, Take().text};
    if (!IsCall(position_)) return DocumentPath();
    Syntax call{Kind::kCall, Take().text};
    AppendArguments(call);
    return call;
  }

  void AppendArguments(Syntax& parent) {
    Expect(Symbol::kOpen);
    do {
      parent.children.push_back(Nested(&SyntaxParser::Argument));
    } while (Accept(Symbol::kComma));
    Expect(Symbol::kClose);
  }

  Syntax DocumentPath() {
    Syntax path{Kind::kPath};
    do {
      path.children.push_back(Name());
      while (Accept(Symbol::kOpenBracket)) {
        path.children.push_back(Index());
        Expect(Symbol::kCloseBracket);
      }
    } while (Accept(Symbol::kDot));
    return path;
  }

  Syntax Name() {
    if (At(Symbol::kNamePlaceholder)) return {Kind::kName, Take().text};
    const std::string_view name = Expect(Symbol::kName).text;
    if (IsReservedWord(name)) {
      bad_step_.Update(Invalid("Attribute name is a reserved keyword; reserved keyword: {}", name));
    }
    return {Kind::kName, name};
  }

  Syntax Index() {
    const std::string_view digits = Expect(Symbol::kInteger).text;
    int32_t index = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), index).ec != std::errc()) {
      bad_step_.Update(
          Invalid("List index is not within the allowable range; index: [{}]", Excerpt(digits)));
    }
    return {Kind::kIndex, digits};
  }

  // Nesting.

  Syntax Group(Rule rule) {
    Take();
    Syntax content = Nested(rule);
    Expect(Symbol::kClose);
    if (content.parenthesised) Fail(RedundantParentheses());
    content.parenthesised = true;
    return content;
  }

  // Every recursion passes through here. In a valid expression each operator adds at most a level
  // of its own and one of parentheses, so what goes deeper has too many of one or the other.
  Syntax Nested(Rule rule) {
    if (depth_ > 2 * kMaxOperators) {
      const absl::Status count = CheckOperatorCount(CountOperators());
      Fail(count.ok() ? RedundantParentheses() : count);
      return {};
    }
    ++depth_;
    Syntax syntax = (this->*rule)();
    --depth_;
    return syntax;
  }

  static absl::Status RedundantParentheses() {
    return Invalid("The expression has redundant parentheses;");
  }

  size_t CountOperators() const {
    size_t count = 0;
    for (size_t i = 0; i < lexemes_.size(); ++i) {
      const Symbol symbol = lexemes_[i].symbol;
      // BETWEEN is counted by its AND, and the = of SET is no operator.
      if (symbol == Symbol::kAnd || symbol == Symbol::kOr || symbol == Symbol::kNot ||
          symbol == Symbol::kIn || symbol == Symbol::kSign || IsCall(i) ||
          (symbol == Symbol::kComparator && grammar_ == Grammar::kCondition)) {
        ++count;
      }
    }
    return count;
  }

  // Lexemes.

  const Lexeme& Next() const { return lexemes_[position_]; }
  bool At(Symbol symbol) const { return Next().symbol == symbol; }
  bool IsCall(size_t i) const {
    return lexemes_[i].symbol == Symbol::kName && lexemes_[i + 1].symbol == Symbol::kOpen;
  }

  const Lexeme& Take() { return At(Symbol::kEnd) ? Next() : lexemes_[position_++]; }

  bool Accept(Symbol symbol) {
    if (!At(symbol)) return false;
    Take();
    return true;
  }

  const Lexeme& Expect(Symbol symbol) {
    if (!At(symbol)) FailAtNext();
    return Take();
  }

  // AWS quotes the text from the lexeme before the fault to the one after it.
  void FailAtNext() {
    if (!failure_.ok()) return;
    const bool at_end = At(Symbol::kEnd);
    const std::string_view before = position_ > 0 ? lexemes_[position_ - 1].text : text_;
    const std::string_view after = lexemes_[at_end ? position_ : position_ + 1].text;
    Fail(Invalid(R"(Syntax error; token: "{}", near: "{}")",
                 at_end ? "<EOF>" : Excerpt(Next().text), Excerpt({before.begin(), after.end()})));
  }

  void Fail(const absl::Status& failure) {
    failure_.Update(failure);
    position_ = lexemes_.size() - 1;
  }

  const std::string_view text_;
  const Grammar grammar_;
  const std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  size_t depth_ = 0;
  absl::Status failure_;
  absl::Status bad_step_;  // The first reserved word or oversized index; a failure outranks it.
};

}  // namespace

absl::StatusOr<ParsedText> ParseSyntax(std::string_view text, Grammar grammar) {
  if (text.empty()) return Invalid("The expression can not be empty;");
  if (text.size() > kMaxExpressionBytes) {
    return Invalid("Expression size has exceeded the maximum allowed size; expression size: {}",
                   text.size());
  }
  return SyntaxParser(text, grammar).Parse();
}

absl::Status CheckOperatorCount(size_t operators) {
  if (operators <= kMaxOperators) return absl::OkStatus();
  return Invalid("The expression contains too many operators; operator count: {}", operators);
}

}  // namespace roundel::item
