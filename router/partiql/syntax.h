// A statement as it was written, before anything asks whether DynamoDB could run it.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "item/expression.h"
#include "router/partiql/lexer.h"

namespace roundel::router::partiql {

// Of brackets within brackets, and of a tree of terms. It bounds every recursion in this folder.
inline constexpr size_t kMaxDepth = 128;

struct Term {
  enum class Kind : uint8_t {
    kString,
    kNumber,
    kConstant,  // TRUE, FALSE, NULL or MISSING.
    kParameter,
    kPath,
    kList,
    kBag,
    kTuple,     // Its children are names and values in turn.
    kCall,      // `text` is the function's name in lower case.
    kOperator,  // `text` is in upper case. The second child of IS is a kConstant that names a type.
  };

  bool IsOperator(std::string_view name) const { return kind == Kind::kOperator && text == name; }

  Kind kind = Kind::kConstant;
  std::string text;
  Position at;
  std::vector<Term> children;
  item::Path path;
  // Which question mark it is, from 0.
  size_t parameter = 0;
  size_t height = 1;
};

struct Assignment {
  item::Path path;
  // Nothing for REMOVE.
  std::optional<Term> value;
};

enum class Command : uint8_t { kSelect, kExists, kInsert, kUpdate, kDelete };

struct Ordering {
  std::string attribute;
  bool descending = false;
};

struct Returning {
  bool modified = false;
  bool old = false;
};

// The parts of a statement that hold no terms.
struct Outline {
  Command command = Command::kSelect;
  std::string table_name;
  std::optional<std::string> index_name;
  std::vector<Ordering> order;
  std::optional<Returning> returning;
};

struct Syntax {
  Outline outline;
  // None for `*`.
  std::vector<Term> columns;
  std::optional<Term> item;
  std::vector<Assignment> assignments;
  std::optional<Term> where;
  size_t parameters = 0;
};

absl::StatusOr<Syntax> Parse(std::string_view text);

}  // namespace roundel::router::partiql
