#include "router/partiql/statement.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "item/codec.h"
#include "item/evaluate.h"
#include "item/limits.h"
#include "item/paths.h"
#include "item/utf8.h"
#include "item/validate.h"
#include "router/partiql/bind.h"

namespace roundel::router::partiql {
namespace {

absl::Status CheckSizes(std::string_view text, const item::List& parameters) {
  if (text.empty() || item::Utf16Length(text) > kMaxStatementLength) {
    return Invalid(
        "1 validation error detected: Value at 'statement' failed to satisfy constraint: Member "
        "must have length {} than or equal to {}",
        text.empty() ? "greater" : "less", text.empty() ? 1 : kMaxStatementLength);
  }
  if (SizeOf(parameters) > item::kMaxSubstitutionBytes) {
    return Invalid("The parameters of a statement cannot be larger than 2 MB");
  }
  return absl::OkStatus();
}

absl::Status CheckOutline(const Outline& outline) {
  const bool reads = outline.command == Command::kSelect || outline.command == Command::kExists;
  if (outline.index_name && !reads) return Invalid("This operation is not supported on an index");
  if (outline.command != Command::kDelete || !outline.returning) return absl::OkStatus();
  const auto [modified, old] = *outline.returning;
  if (old && !modified) return absl::OkStatus();
  return Invalid(
      "Invalid returning clause: RETURNING {} {} *. Only RETURNING ALL OLD * is allowed in DELETE "
      "statements.",
      modified ? "MODIFIED" : "ALL", old ? "OLD" : "NEW");
}

std::string ColumnName(const item::Path& path) {
  std::string name = path.attribute;
  for (const item::PathStep& step : path.steps) {
    if (const auto* inner = std::get_if<std::string>(&step)) {
      name = *inner;
    } else {
      name += fmt::format("[{}]", std::get<uint32_t>(step));
    }
  }
  return name;
}

absl::StatusOr<std::vector<Column>> BindColumns(const std::vector<Term>& terms) {
  std::vector<Column> columns;
  std::vector<item::Path> paths;
  for (const Term& term : terms) {
    if (term.kind != Term::Kind::kPath) {
      return Invalid("Unexpected path component at {}", term.at.ToString());
    }
    std::string name = ColumnName(term.path);
    if (std::ranges::count(columns, name, &Column::name) > 0) {
      return Invalid("Duplicate identifiers in select clause: {}", name);
    }
    columns.push_back({std::move(name), term.path});
    paths.push_back(term.path);
  }
  RETURN_IF_ERROR(item::CheckDisjoint(paths));
  return columns;
}

}  // namespace

absl::StatusOr<Statement> Compile(std::string_view text, const item::List& parameters) {
  RETURN_IF_ERROR(CheckSizes(text, parameters));
  ASSIGN_OR_RETURN(Syntax syntax, Parse(text));
  if (syntax.parameters != parameters.size()) {
    return Invalid("Number of parameters in request and statement don't match.");
  }
  RETURN_IF_ERROR(CheckOutline(syntax.outline));

  Statement statement{std::move(syntax.outline)};
  ASSIGN_OR_RETURN(statement.columns, BindColumns(syntax.columns));
  if (syntax.item) {
    ASSIGN_OR_RETURN(statement.item, BindItem(*syntax.item, parameters));
    RETURN_IF_ERROR(item::ValidateItem(statement.item));
  }
  for (const Assignment& assignment : syntax.assignments) {
    ASSIGN_OR_RETURN(statement.update.actions.emplace_back(), BindAction(assignment, parameters));
  }
  RETURN_IF_ERROR(item::CheckDisjoint(item::UpdatedPaths(statement.update).paths));
  if (syntax.where) {
    ASSIGN_OR_RETURN(statement.where, BindCondition(*syntax.where, parameters));
  }
  return statement;
}

item::EncodedItem RowOf(std::span<const Column> columns, item::EncodedItem encoded) {
  if (columns.empty()) return encoded;
  const item::Item item = encoded.Decode();
  std::vector<item::Attribute> row;
  for (const auto& [name, path] : columns) {
    if (const item::Value* value = item::Follow(path, item)) row.push_back({name, *value});
  }
  return item::EncodedItem(item::Item(std::move(row)));
}

size_t SizeOf(const item::List& parameters) {
  size_t bytes = 0;
  for (const item::Value& parameter : parameters) bytes += item::ValueSize(parameter);
  return bytes;
}

uint64_t FingerprintOf(std::string_view text, const item::List& parameters, uint64_t seed) {
  std::string bytes;
  AppendSized(bytes, text);
  for (const item::Value& parameter : parameters) item::AppendValue(bytes, parameter);
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace roundel::router::partiql
