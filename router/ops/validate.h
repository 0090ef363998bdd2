// The checks of a request that need neither a table nor an item, in DynamoDB's words.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "item/expression.h"
#include "router/ops/items/requests.h"

namespace roundel::router {

// Gathers the simple constraints that a request breaks, which DynamoDB reports together.
class Constraints {
 public:
  // Each takes the field's name as DynamoDB spells it in messages.
  void CheckLength(std::string_view field, std::string_view value, size_t least, size_t most);
  void CheckRange(std::string_view field, std::optional<int64_t> value, int64_t least,
                  int64_t most = std::numeric_limits<int64_t>::max());
  void CheckTableName(std::string_view field, std::string_view name);
  void CheckTransactionSize(size_t items);
  // For where DynamoDB does not quote the value.
  void Add(std::string_view field, std::string_view constraint);

  absl::Status status() const;

 private:
  void Add(std::string_view field, std::string_view value, std::string_view constraint);

  std::vector<std::string> broken_;
};

absl::Status ValidateTableName(std::string_view name);
absl::Status ValidateRequestId(std::string_view id);

struct ExpressionTexts {
  std::optional<std::string_view> key_condition;
  std::optional<std::string_view> update;
  std::optional<std::string_view> condition;
  std::optional<std::string_view> filter;
  std::optional<std::string_view> projection;
  std::optional<std::string_view> search_condition;
  // Ends the complaint that values were given and no expression to use them in.
  std::string_view none_takes_values;
  // In a transaction, a fault of the update is reported before one of the condition.
  bool update_first = false;
};

// Parses all of one request's expressions, which must use all of its substitutions, and adds them
// to `trees`.
absl::StatusOr<Expressions> ParseExpressions(const ExpressionTexts& texts,
                                             Substitutions substitutions, Expressions trees = {});

}  // namespace roundel::router
