#include "router/ops/validate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "item/limits.h"
#include "item/parser.h"

namespace roundel::router {
namespace {

constexpr size_t kMinTableNameBytes = 3;
constexpr size_t kMaxTableNameBytes = 255;
constexpr size_t kMaxRequestIdBytes = 128;

bool FitsTableName(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.'; }

template <typename Tree>
absl::Status ParseIfGiven(absl::StatusOr<Tree> (*parse)(std::string_view, item::Placeholders&),
                          std::optional<std::string_view> text, item::Placeholders& placeholders,
                          std::optional<Tree>& tree) {
  if (!text) return absl::OkStatus();
  ASSIGN_OR_RETURN(tree, parse(*text, placeholders));
  return absl::OkStatus();
}

}  // namespace

void Constraints::CheckLength(std::string_view field, std::string_view value, size_t least,
                              size_t most) {
  if (value.size() < least) {
    Add(field, value, fmt::format("have length greater than or equal to {}", least));
  } else if (value.size() > most) {
    Add(field, value, fmt::format("have length less than or equal to {}", most));
  }
}

void Constraints::CheckRange(std::string_view field, std::optional<int64_t> value, int64_t least,
                             int64_t most) {
  if (!value) return;
  if (*value < least) {
    Add(field, std::to_string(*value),
        fmt::format("have value greater than or equal to {}", least));
  } else if (*value > most) {
    Add(field, std::to_string(*value), fmt::format("have value less than or equal to {}", most));
  }
}

void Constraints::CheckTableName(std::string_view field, std::string_view name) {
  if (!std::ranges::all_of(name, FitsTableName)) {
    Add(field, name, "satisfy regular expression pattern: [a-zA-Z0-9_.-]+");
  }
  // DynamoDB first checks what may be a name or an ARN, and then the name.
  CheckLength(field, name, name.empty() ? 1 : kMinTableNameBytes, kMaxTableNameBytes);
}

void Constraints::CheckTransactionSize(size_t items) {
  if (items == 0) Add("transactItems", "[]", "have length greater than or equal to 1");
  if (items > item::kMaxTransactionItems) {
    Add("transactItems", fmt::format("[{} items]", items),
        fmt::format("have length less than or equal to {}", item::kMaxTransactionItems));
  }
}

void Constraints::Add(std::string_view field, std::string_view constraint) {
  broken_.push_back(
      fmt::format("Value at '{}' failed to satisfy constraint: Member must {}", field, constraint));
}

void Constraints::Add(std::string_view field, std::string_view value, std::string_view constraint) {
  broken_.push_back(fmt::format("Value '{}' at '{}' failed to satisfy constraint: Member must {}",
                                value, field, constraint));
}

absl::Status Constraints::status() const {
  if (broken_.empty()) return absl::OkStatus();
  return Invalid("{} validation error{} detected: {}", broken_.size(),
                 broken_.size() == 1 ? "" : "s", absl::StrJoin(broken_, "; "));
}

absl::Status ValidateTableName(std::string_view name) {
  Constraints constraints;
  constraints.CheckTableName("tableName", name);
  return constraints.status();
}

absl::Status ValidateRequestId(std::string_view id) {
  Constraints constraints;
  constraints.CheckLength("requestId", id, 0, kMaxRequestIdBytes);
  return constraints.status();
}

absl::StatusOr<Expressions> ParseExpressions(const ExpressionTexts& texts,
                                             Substitutions substitutions, Expressions trees) {
  const bool takes_values = texts.key_condition || texts.update || texts.condition ||
                            texts.filter || texts.search_condition;
  if (!substitutions.names.empty() && !takes_values && !texts.projection) {
    return Invalid("ExpressionAttributeNames can only be specified when using expressions");
  }
  if (!substitutions.values.empty() && !takes_values) {
    return Invalid("ExpressionAttributeValues can only be specified when using expressions: {}",
                   texts.none_takes_values);
  }
  if (!takes_values && !texts.projection) return trees;

  ASSIGN_OR_RETURN(
      item::Placeholders known,
      item::Placeholders::Create(std::move(substitutions.names), std::move(substitutions.values)));
  const absl::Status update = ParseIfGiven(item::ParseUpdate, texts.update, known, trees.update);
  if (texts.update_first) RETURN_IF_ERROR(update);
  RETURN_IF_ERROR(ParseIfGiven(item::ParseCondition, texts.condition, known, trees.condition));
  RETURN_IF_ERROR(update);
  RETURN_IF_ERROR(ParseIfGiven(item::ParseFilter, texts.filter, known, trees.filter));
  RETURN_IF_ERROR(
      ParseIfGiven(item::ParseKeyCondition, texts.key_condition, known, trees.key_condition));
  RETURN_IF_ERROR(ParseIfGiven(item::ParseSearchCondition, texts.search_condition, known,
                               trees.search_condition));
  RETURN_IF_ERROR(ParseIfGiven(item::ParseProjection, texts.projection, known, trees.projection));
  RETURN_IF_ERROR(known.CheckAllUsed());
  return trees;
}

}  // namespace roundel::router
