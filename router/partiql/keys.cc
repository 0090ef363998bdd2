#include "router/partiql/keys.h"

#include <span>
#include <utility>

#include "base/status.h"

namespace roundel::router::partiql {
namespace {

std::vector<item::KeyAttribute> AttributesOf(const item::KeySchema& schema) {
  std::vector<item::KeyAttribute> attributes{schema.partition};
  if (schema.sort) attributes.push_back(*schema.sort);
  return attributes;
}

absl::StatusOr<Target> TargetOfItem(const item::Item& item, const item::KeySchema& schema) {
  for (const item::KeyAttribute& attribute : AttributesOf(schema)) {
    const item::Value* value = item.Find(attribute.name);
    if (value == nullptr) {
      return Invalid("Key attribute should be present in the item: Key {}", attribute.name);
    }
    RETURN_IF_ERROR(CheckKeyType(attribute, *value));
  }
  RETURN_IF_ERROR(item::ValidateKeyOfItem(schema, item));
  return Target{item::KeyOf(schema, item)};
}

absl::Status AddConjunct(const item::Condition& conjunct,
                         const std::vector<item::KeyAttribute>& attributes, Target& target) {
  for (const item::KeyAttribute& attribute : attributes) {
    const std::optional<item::KeyTerm> term = AsKeyTerm(conjunct, attribute);
    if (!term || term->values.size() != 1) continue;
    if (term->op != item::Operator::kEqual && term->op != item::Operator::kIn) continue;
    const item::Value& value = term->values.front();
    RETURN_IF_ERROR(CheckKeyType(attribute, value));
    if (const item::Value* earlier = target.key.Find(attribute.name);
        earlier && *earlier != value) {
      return Invalid(
          "Multiple conditions on same key {}. Only single item Update/Insert/Delete are supported",
          attribute.name);
    }
    target.key.Put(attribute.name, value);
    return absl::OkStatus();
  }
  target.conditions.push_back(conjunct);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Target>> TargetOf(const Statement& statement,
                                               const item::KeySchema& schema) {
  if (statement.command == Command::kInsert) return TargetOfItem(statement.item, schema);
  if (!statement.where) return std::optional<Target>();
  const item::Condition& where = *statement.where;
  std::span<const item::Condition> conjuncts(&where, 1);
  if (where.op == item::Operator::kAnd) conjuncts = where.children;

  const std::vector<item::KeyAttribute> attributes = AttributesOf(schema);
  Target target;
  for (const item::Condition& conjunct : conjuncts) {
    RETURN_IF_ERROR(AddConjunct(conjunct, attributes, target));
  }
  if (target.key.size() < schema.size()) return std::optional<Target>();
  RETURN_IF_ERROR(item::ValidateKey(schema, target.key));
  return std::optional(std::move(target));
}

std::optional<item::KeyTerm> AsKeyTerm(const item::Condition& condition,
                                       const item::KeyAttribute& attribute) {
  const bool narrows =
      condition.op == item::Operator::kBeginsWith ||
      (condition.op <= item::Operator::kIn && condition.op != item::Operator::kNotEqual);
  if (!narrows) return std::nullopt;
  const auto* path = std::get_if<item::Path>(&condition.operands.front());
  if (path == nullptr || path->attribute != attribute.name || !path->steps.empty()) {
    return std::nullopt;
  }
  item::KeyTerm term{attribute.name, condition.op};
  for (const item::Operand& operand : std::span(condition.operands).subspan(1)) {
    const auto* value = std::get_if<item::Value>(&operand);
    if (value == nullptr) return std::nullopt;
    term.values.push_back(*value);
  }
  return term;
}

absl::Status CheckKeyType(const item::KeyAttribute& attribute, const item::Value& value) {
  const item::Type type = value.type();
  if (type == attribute.type) return absl::OkStatus();
  if (type != item::Type::kString && type != item::Type::kNumber && type != item::Type::kBinary) {
    return Invalid("Key value must be of type S, N, or B. Key name: {}, Key type: {}",
                   attribute.name, item::NameOf(type));
  }
  return Invalid("Key attribute's data type should match its data type in table's schema: Key {}",
                 attribute.name);
}

}  // namespace roundel::router::partiql
