// The first half of parsing: the grammar. AWS reports a fault in the form of an expression before
// any in its meaning, wherever the two stand, so placeholders and functions are left to
// item/resolver.h.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace roundel::item {

// Refers to the text that it was parsed from.
struct Syntax {
  enum class Kind : uint8_t {
    kName,      // `text` is an attribute's name or its placeholder.
    kIndex,     // `text` is an integer that fits 31 bits.
    kPath,      // A kName, then kNames and kIndexes.
    kValue,     // `text` is a placeholder.
    kCall,      // `text` is any name at all; the children are the arguments.
    kOperator,  // `text` is a sign, a comparator or a keyword in capitals.
    kAction,    // A kPath, and but for REMOVE an operand.
    kClause,    // `text` is the verb in capitals; the children are kActions.
    kList,      // An update's kClauses, or a projection's kPaths.
  };

  Kind kind = Kind::kList;
  std::string_view text = {};
  std::vector<Syntax> children = {};
  bool parenthesised = false;
};

enum class Grammar : uint8_t { kCondition, kUpdate, kProjection };

struct ParsedText {
  Syntax root;
  size_t operators = 0;  // With functions.
};

// Checks the length, the grammar, parentheses, reserved words and the range of indexes.
absl::StatusOr<ParsedText> ParseSyntax(std::string_view text, Grammar grammar);

// Fails above kMaxOperators. AWS checks this last.
absl::Status CheckOperatorCount(size_t operators);

}  // namespace roundel::item
