#include "item/key_condition.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/status.h"
#include "item/messages.h"
#include "item/ordered.h"

namespace roundel::item {
namespace {

absl::Status UnsupportedKeyCondition() { return Invalid("Query key condition not supported"); }

// The term on `attribute`, with its values checked.
absl::StatusOr<const KeyTerm*> TermOn(const KeyAttribute& attribute, const KeyCondition& condition,
                                      const KeySchema& schema) {
  const auto term = std::ranges::find(condition.terms, attribute.name, &KeyTerm::attribute);
  if (term == condition.terms.end()) {
    return Invalid("Query condition missed key schema element: {}", attribute.name);
  }
  for (const Value& value : term->values) {
    if (value.type() != attribute.type) {
      return InvalidParameter("Condition parameter type does not match schema type");
    }
    RETURN_IF_ERROR(ValidateKeySize(schema, attribute, value));
  }
  return &*term;
}

KeyRange RangeOfPrefix(const std::string& prefix) { return {prefix, PrefixEnd(prefix)}; }

KeyRange RangeOfSortKey(std::string partition, const Value& sort_key) {
  AppendOrdered(partition, sort_key);
  return RangeOfPrefix(partition);
}

absl::StatusOr<KeyRange> RangeOfSortTerm(const std::string& partition, const KeyTerm& term) {
  const Value& value = term.values.front();
  const KeyRange all = RangeOfPrefix(partition);
  const KeyRange equal = RangeOfSortKey(partition, value);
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

absl::Status CheckOperandsSpareKey(const std::vector<Operand>& operands, const KeySchema& schema) {
  for (const Operand& operand : operands) {
    if (const auto* call = std::get_if<Call>(&operand)) {
      RETURN_IF_ERROR(CheckOperandsSpareKey(call->arguments, schema));
    }
    const auto* path = std::get_if<Path>(&operand);
    if (path != nullptr && schema.Has(path->attribute)) {
      return Invalid(
          "Filter Expression can only contain non-primary key attributes: Primary key attribute: "
          "{}",
          path->attribute);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<KeyRange> RangeOf(const KeyCondition& condition, const KeySchema& schema) {
  if (condition.terms.size() > schema.size()) {
    return Invalid(
        "The number of query conditions ({}) exceeds the number of key attributes defined in the "
        "schema ({})",
        condition.terms.size(), schema.size());
  }
  ASSIGN_OR_RETURN(const KeyTerm* partition_term, TermOn(schema.partition, condition, schema));
  if (partition_term->op != Operator::kEqual) return UnsupportedKeyCondition();
  const std::string partition = EncodePartitionKey(partition_term->values.front());
  if (!schema.sort || condition.terms.size() == 1) return RangeOfPrefix(partition);
  ASSIGN_OR_RETURN(const KeyTerm* sort_term, TermOn(*schema.sort, condition, schema));
  return RangeOfSortTerm(partition, *sort_term);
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
  for (const Condition& child : filter.children) {
    RETURN_IF_ERROR(CheckFilterSparesKey(child, schema));
  }
  return CheckOperandsSpareKey(filter.operands, schema);
}

}  // namespace roundel::item
