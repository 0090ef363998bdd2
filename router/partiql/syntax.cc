#include "router/partiql/syntax.h"

#include <utility>

#include "base/status.h"
#include "router/partiql/lexer.h"
#include "router/partiql/term_parser.h"

namespace roundel::router::partiql {
namespace {

class StatementParser {
 public:
  explicit StatementParser(std::vector<Lexeme> lexemes) : cursor_(std::move(lexemes)) {}

  absl::StatusOr<Syntax> Read() && {
    ReadCommand();
    cursor_.Accept(";");
    if (cursor_.Peek().kind != Lexeme::Kind::kEnd) FailAtLeftover();
    RETURN_IF_ERROR(cursor_.status());
    syntax_.parameters = terms_.parameters();
    return std::move(syntax_);
  }

 private:
  void ReadCommand() {
    if (cursor_.Accept("SELECT")) {
      ReadSelect();
    } else if (cursor_.Accept("EXISTS")) {
      ReadExists();
    } else if (cursor_.Accept("INSERT")) {
      ReadInsert();
    } else if (cursor_.Accept("UPDATE")) {
      ReadTarget(Command::kUpdate);
      ReadAssignments();
      ReadWhere();
      ReadReturning();
    } else if (cursor_.Accept("FROM")) {
      ReadTarget(Command::kUpdate);
      ReadWhere();
      ReadAssignments();
      ReadReturning();
    } else if (cursor_.Accept("DELETE")) {
      cursor_.Expect("FROM");
      ReadTarget(Command::kDelete);
      ReadWhere();
      ReadReturning();
    } else if (cursor_.SeesName() && cursor_.Sees("IS", 1)) {
      cursor_.Fail(Invalid("Unsupported operation: IsType"));
    } else {
      cursor_.Fail(Malformed("Expected data manipulation"));
    }
  }

  void ReadSelect() {
    RefuseClause("DISTINCT");
    if (!cursor_.Accept("*")) {
      do {
        syntax_.columns.push_back(terms_.ReadTerm());
        RefuseAlias();
      } while (cursor_.Accept(","));
    }
    cursor_.Expect("FROM");
    if (cursor_.SeesEnd()) cursor_.Fail(Malformed("Unexpected term"));
    ReadTarget(Command::kSelect);
    ReadWhere();
    if (cursor_.Accept("ORDER")) ReadOrder();
    for (const char* clause : {"GROUP", "HAVING", "LIMIT"}) RefuseClause(clause);
  }

  void ReadExists() {
    cursor_.Expect("(");
    cursor_.Expect("SELECT");
    ReadSelect();
    cursor_.Expect(")");
    syntax_.outline.command = Command::kExists;
  }

  void ReadInsert() {
    syntax_.outline.command = Command::kInsert;
    cursor_.Expect("INTO");
    syntax_.outline.table_name = ReadName();
    if (cursor_.Sees(".")) {
      cursor_.Fail(Invalid("FROM clause may only contain a single table name"));
    }
    if (cursor_.SeesName()) FailAtLeftover();
    cursor_.Expect("VALUE");
    syntax_.item = terms_.ReadTerm();
    if (cursor_.Sees("RETURNING")) cursor_.Fail(Invalid("RETURNING is not supported in INSERT"));
  }

  void ReadTarget(Command command) {
    syntax_.outline.command = command;
    syntax_.outline.table_name = ReadName();
    if (cursor_.Accept(".")) syntax_.outline.index_name = ReadName();
    if (cursor_.Sees(".")) {
      cursor_.Fail(Invalid("A path may contain at most 2 components in the FROM clause"));
    }
    RefuseAlias();
  }

  std::string ReadName() {
    if (!cursor_.SeesName()) cursor_.Fail(Malformed("Expected identifier for simple path"));
    if (cursor_.Peek().text.empty()) cursor_.Fail(EmptyPathComponent());
    return cursor_.Take().text;
  }

  void ReadWhere() {
    if (cursor_.Accept("WHERE")) syntax_.where = terms_.ReadTerm();
  }

  void ReadOrder() {
    cursor_.Expect("BY");
    do {
      Ordering ordering{ReadName(), cursor_.Accept("DESC")};
      if (!ordering.descending) cursor_.Accept("ASC");
      syntax_.outline.order.push_back(std::move(ordering));
    } while (cursor_.Accept(","));
  }

  void ReadAssignments() {
    do {
      const bool removes = cursor_.Accept("REMOVE");
      if (!removes) cursor_.Expect("SET");
      do {
        Assignment& assignment = syntax_.assignments.emplace_back();
        assignment.path = terms_.ReadPath();
        if (removes) continue;
        cursor_.Expect("=");
        assignment.value = terms_.ReadTerm();
      } while (cursor_.Accept(","));
    } while (cursor_.Sees("SET") || cursor_.Sees("REMOVE"));
  }

  void ReadReturning() {
    if (!cursor_.Accept("RETURNING")) return;
    const bool modified = cursor_.Accept("MODIFIED");
    if (!modified) cursor_.Expect("ALL");
    const bool old = cursor_.Accept("OLD");
    if (!old) cursor_.Expect("NEW");
    cursor_.Expect("*");
    syntax_.outline.returning = Returning{modified, old};
  }

  void RefuseAlias() {
    if (cursor_.Sees("AS") || cursor_.SeesName())
      cursor_.Fail(Invalid("Aliasing is not supported"));
  }

  void RefuseClause(std::string_view word) {
    if (!cursor_.Sees(word)) return;
    cursor_.Fail(Invalid("Unsupported clause: {} at {}", word, cursor_.Peek().at.ToString()));
  }

  void FailAtLeftover() { cursor_.Fail(Malformed("Unexpected token after expression")); }

  Cursor cursor_;
  TermParser terms_{cursor_};
  Syntax syntax_;
};

}  // namespace

absl::StatusOr<Syntax> Parse(std::string_view text) {
  ASSIGN_OR_RETURN(std::vector<Lexeme> lexemes, Lex(text));
  return StatementParser(std::move(lexemes)).Read();
}

}  // namespace roundel::router::partiql
