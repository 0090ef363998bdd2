#include "item/key_condition.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/bytes.h"
#include "base/status.h"
#include "item/messages.h"
#include "item/ordered.h"

namespace roundel::item {
namespace {

absl::Status UnsupportedKeyCondition() { return Invalid("Query key condition not supported"); }

// The parser gives no other operator, but a tree that was built directly may have one.
bool IsIndexable(Operator op) {
  return op == Operator::kBeginsWith || (op <= Operator::kBetween && op != Operator::kNotEqual);
}

// The term on `attribute`, with its operator and the types of its values checked.
absl::StatusOr<const KeyTerm*> TermOn(const KeyAttribute& attribute,
                                      const KeyCondition& condition) {
  const KeyTerm* term = FindTerm(condition, attribute.name);
  if (term == nullptr) {
    return Invalid("Query condition missed key schema element: {}", attribute.name);
  }
  if (!IsIndexable(term->op)) {
    return Invalid("Attempted conditional constraint is not an indexable operation");
  }
  for (const Value& value : term->values) {
    if (value.type() != attribute.type) {
      return InvalidParameter("Condition parameter type does not match schema type");
    }
  }
  return term;
}

// The names of those of the attributes that the condition does not test for equality.
std::vector<std::string_view> LackingEquality(std::span<const KeyAttribute> attributes,
                                              const KeyCondition& condition) {
  std::vector<std::string_view> names;
  for (const KeyAttribute& attribute : attributes) {
    const KeyTerm* term = FindTerm(condition, attribute.name);
    if (term == nullptr || term->op != Operator::kEqual) names.emplace_back(attribute.name);
  }
  return names;
}

// For an index with several attributes in a part of its key, which has messages of its own.
absl::Status CheckEqualities(const KeyCondition& condition, const IndexSchema& schema) {
  if (const auto names = LackingEquality(schema.partition, condition); !names.empty()) {
    return Invalid("HASH key attributes {} must have equality conditions specified in the query",
                   fmt::join(names, ", "));
  }
  for (size_t last = schema.sort.size(); last-- > 0;) {
    if (FindTerm(condition, schema.sort[last].name) == nullptr) continue;
    const auto names = LackingEquality(std::span(schema.sort).first(last), condition);
    if (names.empty()) break;
    return Invalid(
        "RANGE key attributes {} must have equality conditions specified in the query because a "
        "condition is present on key attribute {}",
        fmt::join(names, ", "), schema.sort[last].name);
  }
  return absl::OkStatus();
}

// A table's key is read as that of an index with one attribute in each part.
IndexSchema AsIndex(const KeySchema& schema) {
  IndexSchema index{.partition = {schema.partition}};
  if (schema.sort) index.sort.push_back(*schema.sort);
  return index;
}

KeyRange RangeOfPrefix(const std::string& prefix) { return {prefix, PrefixEnd(prefix)}; }

KeyRange RangeOfSortKey(std::string partition, const Value& sort_key) {
  AppendOrdered(partition, sort_key);
  return RangeOfPrefix(partition);
}

absl::StatusOr<KeyRange> RangeOfSortTerm(const std::string& partition, const KeyTerm& term) {
  const Value& value = term.values.front();
  const KeyRange all = RangeOfPrefix(partition);
  KeyRange equal = RangeOfSortKey(partition, value);
  switch (term.op) {
    case Operator::kEqual:
      return equal;
    case Operator::kLess:
      return KeyRange{all.lower, equal.lower};
    case Operator::kLessOrEqual:
      return KeyRange{all.lower, equal.upper};
    case Operator::kGreater:
      return KeyRange{equal.upper, all.upper};
    case Operator::kGreaterOrEqual:
      return KeyRange{equal.lower, all.upper};
    case Operator::kBetween:
      return KeyRange{equal.lower,
                      std::max(equal.lower, RangeOfSortKey(partition, term.values.back()).upper)};
    case Operator::kBeginsWith: {
      if (value.type() == Type::kNumber) return UnsupportedKeyCondition();
      std::string prefix = partition;
      AppendOrderedPrefix(prefix, value);
      return RangeOfPrefix(prefix);
    }
    default:
      return UnsupportedKeyCondition();
  }
}

void CollectAttributes(const std::vector<Operand>& operands, std::vector<std::string_view>& out) {
  for (const Operand& operand : operands) {
    if (const auto* call = std::get_if<Call>(&operand)) CollectAttributes(call->arguments, out);
    if (const auto* path = std::get_if<Path>(&operand)) out.push_back(path->attribute);
  }
}

void CollectAttributes(const Condition& condition, std::vector<std::string_view>& out) {
  for (const Condition& child : condition.children) CollectAttributes(child, out);
  CollectAttributes(condition.operands, out);
}

}  // namespace

const KeyTerm* FindTerm(const KeyCondition& condition, std::string_view attribute) {
  const auto term = std::ranges::find(condition.terms, attribute, &KeyTerm::attribute);
  return term != condition.terms.end() ? &*term : nullptr;
}

absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const KeySchema& schema) {
  return RangeOf(condition, AsIndex(schema));
}

absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const IndexSchema& schema) {
  const size_t key_size = schema.partition.size() + schema.sort.size();
  if (condition.terms.size() > key_size) {
    return Invalid(
        "The number of query conditions ({}) exceeds the number of key attributes defined in the "
        "schema ({})",
        condition.terms.size(), key_size);
  }
  if (schema.partition.size() > 1 || schema.sort.size() > 1) {
    RETURN_IF_ERROR(CheckEqualities(condition, schema));
  }
  std::string partition;
  for (const KeyAttribute& attribute : schema.partition) {
    ASSIGN_OR_RETURN(const KeyTerm* term, TermOn(attribute, condition));
    if (term->op != Operator::kEqual) return UnsupportedKeyCondition();
    RETURN_IF_ERROR(ValidateKeySize({.partition = attribute}, attribute, term->values.front()));
    AppendOrdered(partition, term->values.front());
  }

  std::string prefix = WithToken(partition);
  const size_t sort_terms = condition.terms.size() - schema.partition.size();
  for (size_t i = 0; i < sort_terms; ++i) {
    const KeySchema role{.partition = schema.partition.front(), .sort = schema.sort[i]};
    ASSIGN_OR_RETURN(const KeyTerm* term, TermOn(schema.sort[i], condition));
    for (const Value& value : term->values) {
      RETURN_IF_ERROR(ValidateKeySize(role, schema.sort[i], value));
    }
    if (i + 1 == sort_terms) return RangeOfSortTerm(prefix, *term);
    AppendOrdered(prefix, term->values.front());
  }
  return RangeOfPrefix(prefix);
}

absl::Status CheckUpdateSparesKey(const Update& update, const KeySchema& schema) {
  for (const Action& action : update.actions) {
    if (schema.Has(action.path.attribute)) {
      return InvalidParameter(fmt::format(
          "Cannot update attribute {}. This attribute is part of the key", action.path.attribute));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFilterSparesKey(const Condition& filter, const KeySchema& schema) {
  return CheckFilterSparesKey(filter, AsIndex(schema));
}

absl::Status CheckFilterSparesKey(const Condition& filter, const IndexSchema& schema) {
  for (const std::string_view attribute : AttributesIn(filter)) {
    if (!schema.Has(attribute)) continue;
    return Invalid(
        "Filter Expression can only contain non-primary key attributes: Primary key attribute: {}",
        attribute);
  }
  return absl::OkStatus();
}

std::vector<std::string_view> AttributesIn(const Condition& condition) {
  std::vector<std::string_view> attributes;
  CollectAttributes(condition, attributes);
  return attributes;
}

}  // namespace roundel::item
