#include "item/parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/status.h"
#include "item/resolver.h"
#include "item/syntax.h"

namespace roundel::item {
namespace {

absl::Status InvalidExpression(std::string_view parameter, const absl::Status& cause) {
  return Invalid("Invalid {}: {}", parameter, MessageOf(cause));
}

// `parameter` is the request's name for the expression.
template <typename Tree>
absl::StatusOr<Tree> ParseParameter(std::string_view parameter, std::string_view text,
                                    Placeholders& placeholders, Grammar grammar,
                                    absl::StatusOr<Tree> (*resolve)(const Syntax&, Placeholders&)) {
  const absl::StatusOr<ParsedText> parsed = ParseSyntax(text, grammar);
  if (!parsed.ok()) return InvalidExpression(parameter, parsed.status());
  absl::StatusOr<Tree> tree = resolve(parsed->root, placeholders);
  const absl::Status status = tree.ok() ? CheckOperatorCount(parsed->operators) : tree.status();
  if (!status.ok()) return InvalidExpression(parameter, status);
  return tree;
}

absl::Status InvalidKeyCondition(std::string_view rule) {
  return Invalid("Invalid KeyConditionExpression: KeyConditionExpressions {}", rule);
}

absl::Status InvalidKeyTerm(std::string_view reason) {
  return Invalid("Invalid condition in KeyConditionExpression: {}", reason);
}

// The comparison that means the same with its operands swapped, if there is one.
std::optional<Operator> Mirrored(Operator op) {
  switch (op) {
    case Operator::kEqual:
      return op;
    case Operator::kLess:
      return Operator::kGreater;
    case Operator::kLessOrEqual:
      return Operator::kGreaterOrEqual;
    case Operator::kGreater:
      return Operator::kLess;
    case Operator::kGreaterOrEqual:
      return Operator::kLessOrEqual;
    default:
      return std::nullopt;
  }
}

absl::StatusOr<KeyTerm> ToKeyTerm(const Condition& test) {
  const std::optional<Operator> mirrored = Mirrored(test.op);
  if (!mirrored && test.op != Operator::kBetween && test.op != Operator::kBeginsWith) {
    return Invalid("Invalid operator used in KeyConditionExpression: {}", SpellingOf(test.op));
  }
  KeyTerm term{.op = test.op};
  for (const Operand& operand : test.operands) {
    if (const auto* value = std::get_if<Value>(&operand)) {
      term.values.push_back(*value);
      continue;
    }
    const auto* path = std::get_if<Path>(&operand);
    if (path == nullptr) return InvalidKeyCondition("cannot contain nested operations");
    if (!term.attribute.empty()) {
      return InvalidKeyTerm("Multiple attribute names used in one condition");
    }
    if (!path->steps.empty()) {
      return InvalidKeyCondition("cannot have conditions on nested attributes");
    }
    term.attribute = path->attribute;
  }
  if (term.attribute.empty()) return InvalidKeyTerm("No key attribute specified");
  if (std::holds_alternative<Path>(test.operands.front())) return term;
  if (!mirrored) {
    return InvalidKeyTerm(fmt::format(
        "{} operator must have the key attribute as its first operand", SpellingOf(test.op)));
  }
  term.op = *mirrored;
  return term;
}

absl::Status CollectKeyTerms(const Condition& condition, std::vector<KeyTerm>& terms) {
  if (condition.op == Operator::kAnd) {
    for (const Condition& child : condition.children) {
      RETURN_IF_ERROR(CollectKeyTerms(child, terms));
    }
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(KeyTerm term, ToKeyTerm(condition));
  if (std::ranges::find(terms, term.attribute, &KeyTerm::attribute) != terms.end()) {
    return InvalidKeyCondition("must only contain one condition per key");
  }
  terms.push_back(std::move(term));
  return absl::OkStatus();
}

absl::Status CollectEqualities(const Condition& condition, Item& values) {
  if (condition.op == Operator::kAnd) {
    for (const Condition& child : condition.children) {
      RETURN_IF_ERROR(CollectEqualities(child, values));
    }
    return absl::OkStatus();
  }
  if (condition.op == Operator::kOr || condition.op == Operator::kNot) {
    return Invalid("Invalid operator used in SearchConditionExpression: {}",
                   SpellingOf(condition.op));
  }
  if (condition.op != Operator::kEqual) {
    return Invalid("Invalid comparator used in SearchConditionExpression");
  }
  const size_t subject = std::holds_alternative<Path>(condition.operands[0]) ? 0 : 1;
  const auto* path = std::get_if<Path>(&condition.operands[subject]);
  const auto* value = std::get_if<Value>(&condition.operands[1 - subject]);
  if (path == nullptr || value == nullptr || !path->steps.empty()) {
    return Invalid("Each condition must compare a top-level attribute with a value");
  }
  if (values.Find(path->attribute) != nullptr) {
    return Invalid("There must be only one condition for each attribute");
  }
  values.Put(path->attribute, *value);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Condition> ParseCondition(std::string_view text, Placeholders& placeholders) {
  return ParseParameter("ConditionExpression", text, placeholders, Grammar::kCondition,
                        ResolveCondition);
}

absl::StatusOr<Condition> ParseFilter(std::string_view text, Placeholders& placeholders) {
  return ParseParameter("FilterExpression", text, placeholders, Grammar::kCondition,
                        ResolveCondition);
}

absl::StatusOr<KeyCondition> ParseKeyCondition(std::string_view text, Placeholders& placeholders) {
  ASSIGN_OR_RETURN(const Condition condition,
                   ParseParameter("KeyConditionExpression", text, placeholders, Grammar::kCondition,
                                  ResolveCondition));
  KeyCondition key_condition;
  RETURN_IF_ERROR(CollectKeyTerms(condition, key_condition.terms));
  return key_condition;
}

absl::StatusOr<Update> ParseUpdate(std::string_view text, Placeholders& placeholders) {
  return ParseParameter("UpdateExpression", text, placeholders, Grammar::kUpdate, ResolveUpdate);
}

absl::StatusOr<Projection> ParseProjection(std::string_view text, Placeholders& placeholders) {
  return ParseParameter("ProjectionExpression", text, placeholders, Grammar::kProjection,
                        ResolveProjection);
}

absl::StatusOr<Item> ParseSearchCondition(std::string_view text, Placeholders& placeholders) {
  constexpr std::string_view kParameter = "SearchConditionExpression";
  ASSIGN_OR_RETURN(
      const Condition condition,
      ParseParameter(kParameter, text, placeholders, Grammar::kCondition, ResolveCondition));
  Item values;
  const absl::Status status = CollectEqualities(condition, values);
  if (!status.ok()) return InvalidExpression(kParameter, status);
  return values;
}

}  // namespace roundel::item
