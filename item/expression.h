// The trees of the expression language (docs/expressions.md). They hold no placeholders. They come
// from item/parser.h or are built directly, with the numbers of operands that are stated here.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "item/value.h"

namespace roundel::item {

// The name of a map's entry or the index of a list's element.
using PathStep = std::variant<std::string, uint32_t>;

// `a.b[2]` is {"a", {"b", 2U}}.
struct Path {
  std::string attribute;
  std::vector<PathStep> steps = {};

  bool operator==(const Path&) const = default;
};

// The numbers of the enumerators in this file travel between routers and nodes.
enum class Function : uint8_t {
  kSize,         // One argument.
  kIfNotExists,  // Two, as for the rest.
  kListAppend,
  kPlus,
  kMinus,
};

struct Call;
using Operand = std::variant<Path, Value, Call>;

struct Call {
  Function function = Function::kSize;
  std::vector<Operand> arguments;

  bool operator==(const Call& other) const;
};

enum class Operator : uint8_t {
  kEqual,  // Two operands, as for the five that follow.
  kNotEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kBetween,    // The subject, the lower bound and the upper.
  kIn,         // The subject, then one or more candidates.
  kExists,     // One operand.
  kNotExists,  // One operand.
  kHasType,    // The subject and the name of a type.
  kBeginsWith,
  kContains,
  kNot,  // No operands, and one child.
  kAnd,  // No operands, and one or more children.
  kOr,
};

// A condition or a filter.
struct Condition {
  Operator op = Operator::kEqual;
  std::vector<Operand> operands = {};
  std::vector<Condition> children = {};

  bool operator==(const Condition& other) const;
};

// One comparison, BETWEEN or begins_with of a key attribute: two values for BETWEEN, else one.
struct KeyTerm {
  std::string attribute;
  Operator op = Operator::kEqual;
  std::vector<Value> values;

  bool operator==(const KeyTerm&) const = default;
};

// Holds if all its terms do.
struct KeyCondition {
  std::vector<KeyTerm> terms;

  bool operator==(const KeyCondition&) const = default;
};

enum class Verb : uint8_t { kSet, kRemove, kAdd, kDelete };

struct Action {
  Verb verb = Verb::kSet;
  Path path;
  Operand operand = Value();  // REMOVE ignores it.

  bool operator==(const Action&) const = default;
};

// No action's path overlaps another's. An update may have no actions.
struct Update {
  std::vector<Action> actions;

  bool operator==(const Update&) const = default;
};

// No path overlaps another.
struct Projection {
  std::vector<Path> paths;

  bool operator==(const Projection&) const = default;
};

}  // namespace roundel::item
