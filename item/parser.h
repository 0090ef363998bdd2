// From the text of an expression to its tree, with every check that needs neither a table nor an
// item. Time, memory and recursion are bounded for any text.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "item/expression.h"
#include "item/placeholders.h"

namespace roundel::item {

absl::StatusOr<Condition> ParseCondition(std::string_view text, Placeholders& placeholders);
// The language of conditions; only the messages differ.
absl::StatusOr<Condition> ParseFilter(std::string_view text, Placeholders& placeholders);
absl::StatusOr<KeyCondition> ParseKeyCondition(std::string_view text, Placeholders& placeholders);
absl::StatusOr<Update> ParseUpdate(std::string_view text, Placeholders& placeholders);
absl::StatusOr<Projection> ParseProjection(std::string_view text, Placeholders& placeholders);
// Tests with "=" that are joined by AND, as the value that each attribute must have.
absl::StatusOr<Item> ParseSearchCondition(std::string_view text, Placeholders& placeholders);

}  // namespace roundel::item
