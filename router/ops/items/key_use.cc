#include "router/ops/items/key_use.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <variant>

#include "base/status.h"
#include "item/index.h"

namespace roundel::router {
namespace {

constexpr std::string_view kEmptyKeyOpening = "One or more parameter values are not valid.";

bool IsIndexKey(const Table& table, std::string_view attribute) {
  return std::ranges::any_of(table.indexes, [attribute](const cluster::Index& index) {
    return !index.deleting() && index.schema.Has(attribute);
  });
}

absl::Status CheckKeyPath(const Table& table, const item::Path& path) {
  if (path.steps.empty()) return absl::OkStatus();
  const bool of_table = table.schema.Has(path.attribute);
  if (!of_table && !IsIndexKey(table, path.attribute)) return absl::OkStatus();
  return Invalid(
      "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: "
      "{}: {}",
      of_table ? "Key" : "IndexKey", path.attribute);
}

absl::Status CheckOperandPaths(const Table& table, std::span<const item::Operand> operands) {
  for (const item::Operand& operand : operands) {
    if (const auto* path = std::get_if<item::Path>(&operand)) {
      RETURN_IF_ERROR(CheckKeyPath(table, *path));
    } else if (const auto* call = std::get_if<item::Call>(&operand)) {
      RETURN_IF_ERROR(CheckOperandPaths(table, call->arguments));
    }
  }
  return absl::OkStatus();
}

// Those whose values do not depend on the item.
item::Item IndexKeysWritten(const Table& table, const item::Update& update) {
  item::Item keys;
  for (const auto& [verb, path, operand] : update.actions) {
    const auto* value = std::get_if<item::Value>(&operand);
    const bool writes = verb == item::Verb::kSet || verb == item::Verb::kAdd;
    if (writes && value != nullptr && path.steps.empty() && IsIndexKey(table, path.attribute)) {
      keys.Put(path.attribute, *value);
    }
  }
  return keys;
}

}  // namespace

absl::Status CheckKeyPaths(const Table& table, const item::Projection& projection) {
  for (const item::Path& path : projection.paths) RETURN_IF_ERROR(CheckKeyPath(table, path));
  return absl::OkStatus();
}

absl::Status CheckKeyPaths(const Table& table, const item::Condition& filter) {
  for (const item::Condition& child : filter.children) RETURN_IF_ERROR(CheckKeyPaths(table, child));
  return CheckOperandPaths(table, filter.operands);
}

absl::Status CheckIndexKeys(const Table& table, const item::Item& item) {
  // Of two indexes with one key, DynamoDB names the global one.
  for (const bool global : {true, false}) {
    for (const cluster::Index& index : table.indexes) {
      if (index.deleting() || index.entry.global() != global) continue;
      RETURN_IF_ERROR(item::ValidateIndexKeyOfItem(index.entry.name(), index.schema, item));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckIndexKeys(const Table& table, const item::Update& update) {
  const absl::Status status = CheckIndexKeys(table, IndexKeysWritten(table, update));
  if (IsEmptyKey(status)) {
    const bool string = MessageOf(status).find("empty string") != std::string_view::npos;
    return Invalid(
        "{} The update expression attempted to update a secondary index key to a value that is not "
        "supported. The AttributeValue for a key attribute cannot contain an empty {} value.",
        kEmptyKeyOpening, string ? "string" : "binary");
  }
  RETURN_IF_ERROR(status);
  for (const item::Action& action : update.actions) {
    RETURN_IF_ERROR(CheckKeyPath(table, action.path));
    RETURN_IF_ERROR(CheckOperandPaths(table, {&action.operand, 1}));
  }
  return absl::OkStatus();
}

bool IsEmptyKey(const absl::Status& refusal) {
  return MessageOf(refusal).starts_with(kEmptyKeyOpening);
}

}  // namespace roundel::router
