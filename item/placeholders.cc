#include "item/placeholders.h"

#include <utility>

#include "base/status.h"
#include "item/lexer.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/validate.h"

namespace roundel::item {
namespace {

constexpr std::string_view kNamesParameter = "ExpressionAttributeNames";
constexpr std::string_view kValuesParameter = "ExpressionAttributeValues";

absl::Status CheckPlaceholder(std::string_view parameter, std::string_view key, Symbol symbol) {
  const auto invalid = [parameter](std::string_view reason) {
    return Invalid("{} contains invalid key: {}", parameter, reason);
  };
  if (key.empty()) return invalid("The expression attribute map contains an empty key");
  if (key.size() > kMaxPlaceholderBytes) {
    return invalid(
        fmt::format("The expression attribute map contains a key that is too long; size of key: {}",
                    key.size()));
  }
  const Lexeme lexeme = FirstLexeme(key);
  if (lexeme.symbol != symbol || lexeme.text != key) {
    return invalid(fmt::format(R"(Syntax error; key: "{}")", key));
  }
  return absl::OkStatus();
}

template <typename Definitions, typename Used>
absl::Status CheckUsed(std::string_view parameter, const Definitions& definitions,
                       const Used& used) {
  std::string unused;
  for (const auto& [placeholder, meaning] : definitions) {
    if (!used.contains(placeholder)) unused += ", " + placeholder;
  }
  if (unused.empty()) return absl::OkStatus();
  return Invalid("Value provided in {} unused in expressions: keys: {{{}}}", parameter,
                 Excerpt(unused.substr(2)));
}

}  // namespace

absl::StatusOr<Placeholders> Placeholders::Create(Names names, Map values) {
  size_t bytes = 0;
  for (const auto& [placeholder, name] : names) {
    RETURN_IF_ERROR(CheckPlaceholder(kNamesParameter, placeholder, Symbol::kNamePlaceholder));
    if (name.empty()) {
      return Invalid("{} contains invalid value: Empty attribute name for key {}", kNamesParameter,
                     placeholder);
    }
    bytes += placeholder.size() + name.size();
  }
  for (const auto& [placeholder, value] : values) {
    RETURN_IF_ERROR(CheckPlaceholder(kValuesParameter, placeholder, Symbol::kValuePlaceholder));
    if (const absl::Status status = ValidateValue(value); !status.ok()) {
      return InvalidPlaceholderValue(placeholder, status);
    }
  }
  if (bytes + ItemSize(values) > kMaxSubstitutionBytes) {
    return Invalid("Combined size of {} and {} exceeds max size", kNamesParameter,
                   kValuesParameter);
  }
  Placeholders placeholders;
  placeholders.names_ = std::move(names);
  placeholders.values_ = std::move(values);
  return placeholders;
}

absl::Status Placeholders::CheckAllUsed() const {
  RETURN_IF_ERROR(CheckUsed(kNamesParameter, names_, used_));
  return CheckUsed(kValuesParameter, values_, used_);
}

const std::string* Placeholders::UseName(std::string_view placeholder) {
  used_.emplace(placeholder);
  const auto found = names_.find(placeholder);
  return found != names_.end() ? &found->second : nullptr;
}

const Value* Placeholders::UseValue(std::string_view placeholder) {
  used_.emplace(placeholder);
  return values_.Find(placeholder);
}

absl::Status InvalidPlaceholderValue(std::string_view placeholder, const absl::Status& cause) {
  return Invalid("{} contains invalid value: {} for key {}", kValuesParameter, MessageOf(cause),
                 Excerpt(placeholder));
}

}  // namespace roundel::item
