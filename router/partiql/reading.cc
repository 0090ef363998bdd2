#include "router/partiql/reading.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "item/key_condition.h"
#include "item/messages.h"

namespace roundel::router::partiql {
namespace {

using Names = std::vector<std::string>;

void AddOnce(std::string_view name, Names& names) {
  if (std::ranges::count(names, name) == 0) names.emplace_back(name);
}

item::KeySchema KeysOf(const cluster::Index& index) {
  item::KeySchema schema{index.schema.partition.front()};
  if (!index.schema.sort.empty()) schema.sort = index.schema.sort.front();
  return schema;
}

void Hide(const Names& hidden, std::vector<item::Operand>& operands) {
  for (item::Operand& operand : operands) {
    if (auto* call = std::get_if<item::Call>(&operand)) Hide(hidden, call->arguments);
    const auto* path = std::get_if<item::Path>(&operand);
    if (path == nullptr || std::ranges::count(hidden, path->attribute) == 0) continue;
    // The size of a null is as missing as an attribute can be.
    operand = item::Call{item::Function::kSize, {item::Value()}};
  }
}

void Hide(const Names& hidden, item::Condition& condition) {
  Hide(hidden, condition.operands);
  for (item::Condition& child : condition.children) Hide(hidden, child);
}

// Unlike a Query's filter, a WHERE clause sees no more than the entry even in a local index.
absl::Status ConfineToEntries(const Table& table, const cluster::Index& index, const Plan& plan,
                              item::Condition& filter) {
  Names lacking;
  for (const std::string_view attribute : item::AttributesIn(filter)) {
    if (!item::Projects(table.schema, index.schema, attribute)) AddOnce(attribute, lacking);
  }
  if (!lacking.empty() && !plan.scans && filter.op != item::Operator::kOr) {
    return item::InvalidParameter(
        fmt::format("Secondary index {} does not project one or more filter attributes: [{}]",
                    index.entry.name(), absl::StrJoin(lacking, ", ")));
  }
  Hide(lacking, filter);
  return absl::OkStatus();
}

// Whole attributes, since a list that is projected in part loses its indexes.
item::Projection ProjectionFor(const std::vector<Column>& columns) {
  Names attributes;
  for (const Column& column : columns) AddOnce(column.path.attribute, attributes);
  item::Projection projection;
  for (std::string& attribute : attributes) projection.paths.push_back({std::move(attribute)});
  return projection;
}

Names LeadingColumns(const Statement& select, const item::KeySchema& read,
                     const item::KeySchema& table) {
  Names names;
  for (const Column& column : select.columns) names.push_back(column.name);
  if (!names.empty()) return names;
  for (const item::KeySchema* schema : {&read, &table}) {
    AddOnce(schema->partition.name, names);
    if (schema->sort) AddOnce(schema->sort->name, names);
  }
  return names;
}

}  // namespace

absl::StatusOr<Reading> ReadingOf(const Statement& select, const Table& table, bool consistent) {
  ASSIGN_OR_RETURN(const cluster::Index* const index, IndexOf(select, table));
  if (index != nullptr && index->entry.global() && consistent) {
    return Invalid("Strongly consistent read is not supported on Global Secondary Indexes");
  }
  const item::KeySchema schema = index != nullptr ? KeysOf(*index) : table.schema;
  Reading reading{.options = {.index_name = select.index_name, .consistent_read = consistent},
                  .columns = LeadingColumns(select, schema, table.schema)};
  ASSIGN_OR_RETURN(reading.plan, PlanOf(select, schema));

  Expressions& trees = reading.options.trees;
  if (!select.columns.empty()) trees.projection = ProjectionFor(select.columns);
  if (reading.plan.filters) trees.filter = select.where;
  if (index != nullptr && trees.filter) {
    RETURN_IF_ERROR(ConfineToEntries(table, *index, reading.plan, *trees.filter));
  }
  return reading;
}

absl::StatusOr<const cluster::Index*> IndexOf(const Statement& select, const Table& table) {
  const cluster::Index* index = nullptr;
  if (!select.index_name) return index;
  index = table.FindIndex(*select.index_name);
  if (index == nullptr || index->deleting()) {
    return Invalid("The table does not have the specified index");
  }
  if (index->schema.vector) return Invalid("Scan operation not supported on this index type");
  if (index->schema.partition.size() > 1 || index->schema.sort.size() > 1) {
    return Invalid(
        "PartiQL statements cannot be executed on tables with multi-attribute HASH keys or "
        "multi-attribute RANGE keys.");
  }
  return index;
}

}  // namespace roundel::router::partiql
