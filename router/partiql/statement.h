// A statement in the trees of item/, checked as far as it can be without its table.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "item/encoded.h"
#include "item/expression.h"
#include "router/partiql/syntax.h"

namespace roundel::router::partiql {

// In characters.
inline constexpr size_t kMaxStatementLength = 8192;

// `a.b[0]` comes back as the attribute "b[0]".
struct Column {
  std::string name;
  item::Path path;
};

struct Statement : Outline {
  // None for `*`. No two overlap, so a row holds no more than its item and their names.
  std::vector<Column> columns;
  item::Item item;
  item::Update update;
  // In the form that BindCondition promises.
  std::optional<item::Condition> where;
};

absl::StatusOr<Statement> Compile(std::string_view text, const item::List& parameters);

// What a SELECT returns for an item.
item::EncodedItem RowOf(std::span<const Column> columns, item::EncodedItem encoded);

size_t SizeOf(const item::List& parameters);
// The same for the same text and parameters, and almost never otherwise.
uint64_t FingerprintOf(std::string_view text, const item::List& parameters, uint64_t seed);

}  // namespace roundel::router::partiql
