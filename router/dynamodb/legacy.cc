#include "router/dynamodb/legacy.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/validate.h"

namespace roundel::router::dynamodb {
namespace {

using item::Operator;
using item::Type;

constexpr size_t kMaxAttributesToGet = 255;
// About what fits an expression. A node tests each against every item that it reads.
constexpr size_t kMaxNamesAndValues = 1000;

// Each is in the order of AWS's message. kNot stands for NOT_CONTAINS.
constexpr auto kComparisons = std::to_array<Choice<Operator>>({
    {"IN", Operator::kIn},
    {"NULL", Operator::kNotExists},
    {"BETWEEN", Operator::kBetween},
    {"LT", Operator::kLess},
    {"NOT_CONTAINS", Operator::kNot},
    {"EQ", Operator::kEqual},
    {"GT", Operator::kGreater},
    {"NOT_NULL", Operator::kExists},
    {"NE", Operator::kNotEqual},
    {"LE", Operator::kLessOrEqual},
    {"BEGINS_WITH", Operator::kBeginsWith},
    {"GE", Operator::kGreaterOrEqual},
    {"CONTAINS", Operator::kContains},
});
constexpr auto kConnectives =
    std::to_array<Choice<Operator>>({{"OR", Operator::kOr}, {"AND", Operator::kAnd}});
constexpr auto kActions = std::to_array<Choice<item::Verb>>(
    {{"ADD", item::Verb::kAdd}, {"DELETE", item::Verb::kDelete}, {"PUT", item::Verb::kSet}});

// How a message begins for expressions, and for legacy parameters.
constexpr auto kRewordings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"An operand in the update expression has an incorrect data type",
     "Type mismatch for attribute to update"},
    {"Filter Expression can only", "QueryFilter can only"},
    {"Cannot specify the ProjectionExpression", "Cannot specify the AttributesToGet"},
});

// One attribute's condition, in the shape of a key term but with any operator.
using Comparison = item::KeyTerm;

template <typename... Args>
absl::Status InvalidValue(fmt::format_string<Args...> format, Args&&... args) {
  return item::InvalidParameter(fmt::format(format, std::forward<Args>(args)...));
}

std::string_view LegacyNameOf(Operator op) {
  return std::ranges::find(kComparisons, op, &Choice<Operator>::value)->name;
}

bool IsSet(Type type) {
  return type == Type::kStringSet || type == Type::kNumberSet || type == Type::kBinarySet;
}

bool TakesCount(Operator op, size_t count) {
  if (op == Operator::kExists || op == Operator::kNotExists) return count == 0;
  if (op == Operator::kIn) return count > 0;
  return count == (op == Operator::kBetween ? 2 : 1);
}

bool TakesType(Operator op, Type type) {
  if (op == Operator::kEqual || op == Operator::kNotEqual) return true;
  if (op == Operator::kContains || op == Operator::kNot) {
    return !IsSet(type) && type != Type::kList && type != Type::kMap;
  }
  return type == Type::kString || type == Type::kBinary ||
         (type == Type::kNumber && op != Operator::kBeginsWith);
}

absl::Status CheckComparison(const Comparison& comparison) {
  const auto& [attribute, op, values] = comparison;
  if (!TakesCount(op, values.size())) {
    return InvalidValue("Invalid number of argument(s) for the {} ComparisonOperator",
                        LegacyNameOf(op));
  }
  if (values.empty()) return absl::OkStatus();
  const Type type = values.front().type();
  if (std::ranges::count(values, type, &item::Value::type) != std::ssize(values)) {
    return InvalidValue("AttributeValues inside AttributeValueList must be of same type");
  }
  if (!TakesType(op, type)) {
    return InvalidValue("ComparisonOperator {} is not valid for {} AttributeValue type",
                        LegacyNameOf(op), item::NameOf(type));
  }
  if (op == Operator::kBetween && std::is_gt(item::Compare(values.front(), values.back()))) {
    return Invalid(
        "The BETWEEN condition was provided a range where the lower bound is greater than the "
        "upper bound");
  }
  return absl::OkStatus();
}

// Reads one parameter's attribute names and values, and holds them to the limits of an
// expression's substitutions.
class Operands {
 public:
  explicit Operands(const Field& input) : input_(input) {}

  std::string Name(std::string_view name) {
    if (name.empty()) input_.Refuse(InvalidValue("Empty attribute name"));
    input_.CheckNameSize(name);
    if (!names_.insert(name).second) {
      input_.Refuse(InvalidValue("Duplicate value in attribute name: {}", item::Excerpt(name)));
    }
    Count(name.size());
    return std::string(name);
  }

  item::Value Value(const Field& field) {
    item::Value value = field.Value();
    input_.Refuse(item::ValidateValue(value));
    Count(item::ValueSize(value));
    return value;
  }

  std::vector<item::Value> Values(const Field& list) {
    std::vector<item::Value> values;
    for (const Field& element : list.List()) values.push_back(Value(element));
    return values;
  }

 private:
  void Count(size_t bytes) {
    if (++count_ == kMaxNamesAndValues + 1) {
      input_.Refuse(
          Invalid("A parameter has more than {} attribute names and values", kMaxNamesAndValues));
    }
    bytes_ += bytes;
    if (bytes_ <= item::kMaxSubstitutionBytes) return;
    input_.Refuse(Invalid("The attribute names and values of a parameter exceed {} bytes",
                          item::kMaxSubstitutionBytes));
  }

  Field input_;
  absl::flat_hash_set<std::string_view> names_;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

std::vector<Comparison> ReadComparisons(const Field& map) {
  Operands operands(map);
  std::vector<Comparison> comparisons;
  for (const auto& [name, entry] : map.Entries("Condition")) {
    const auto op = entry["ComparisonOperator"].Required().Enum(kComparisons);
    comparisons.push_back({operands.Name(name), op.value_or(Operator::kEqual),
                           operands.Values(entry["AttributeValueList"])});
    map.Refuse(CheckComparison(comparisons.back()));
  }
  return comparisons;
}

// An entry of Expected has a ComparisonOperator, or else the older Exists and Value.
absl::StatusOr<Comparison> ReadExpectation(std::string_view name, const Field& entry,
                                           Operands& operands) {
  const Field value = entry["Value"];
  const Field list = entry["AttributeValueList"];
  const std::optional<Operator> op = entry["ComparisonOperator"].Enum(kComparisons);
  const std::optional<bool> exists = entry["Exists"].Boolean();
  Comparison comparison{operands.Name(name), op.value_or(Operator::kEqual), operands.Values(list)};
  if (value) comparison.values.push_back(operands.Value(value));

  const auto refuse = [name](std::string_view reason) {
    return InvalidValue("{} for Attribute: {}", reason, item::Excerpt(name));
  };
  if (value && list) return refuse("Value and AttributeValueList cannot be used together");
  if (op) {
    if (exists) return refuse("Exists and ComparisonOperator cannot be used together");
    if (!value && !list && !TakesCount(*op, 0)) {
      return refuse(
          fmt::format("Value or AttributeValueList must be used with ComparisonOperator: {}",
                      LegacyNameOf(*op)));
    }
    RETURN_IF_ERROR(CheckComparison(comparison));
  } else if (list) {
    return refuse("AttributeValueList can only be used with a ComparisonOperator");
  } else if (!exists.value_or(true)) {
    if (value) return refuse("Value cannot be used when Exists is false");
    comparison.op = Operator::kNotExists;
  } else if (!value) {
    return refuse(
        fmt::format("Value must be provided when Exists is {}", exists ? "true" : "null"));
  }
  return comparison;
}

item::Condition ToCondition(Comparison comparison) {
  const bool negated = comparison.op == Operator::kNot;
  item::Condition test{negated ? Operator::kContains : comparison.op};
  test.operands.emplace_back(item::Path{std::move(comparison.attribute)});
  for (item::Value& value : comparison.values) test.operands.emplace_back(std::move(value));
  if (!negated) return test;
  item::Condition negation{Operator::kNot};
  negation.children.push_back(std::move(test));
  return negation;
}

std::optional<item::Condition> Connect(const Field& input, std::vector<Comparison> comparisons) {
  const std::optional<Operator> connective = input["ConditionalOperator"].Enum(kConnectives);
  if (connective && comparisons.empty()) {
    input.Refuse(Invalid("ConditionalOperator cannot be used without Filter or Expected"));
  } else if (connective && comparisons.size() == 1) {
    input.Refuse(Invalid(
        "ConditionalOperator can only be used when Filter or Expected has two or more elements"));
  }
  if (comparisons.empty()) return std::nullopt;
  item::Condition all{connective.value_or(Operator::kAnd)};
  for (Comparison& each : comparisons) all.children.push_back(ToCondition(std::move(each)));
  return all;
}

// list_append(if_not_exists(path, []), elements)
item::Call Appended(const item::Path& path, item::Value elements) {
  item::Call old{item::Function::kIfNotExists, {path, item::Value(item::List())}};
  return {item::Function::kListAppend, {std::move(old), std::move(elements)}};
}

absl::StatusOr<item::Action> ReadAction(std::string_view name, const Field& entry,
                                        Operands& operands) {
  item::Path path{operands.Name(name)};
  const item::Verb verb = entry["Action"].Enum(kActions).value_or(item::Verb::kSet);
  const Field given = entry["Value"];
  if (!given) {
    if (verb == item::Verb::kDelete) return item::Action{item::Verb::kRemove, std::move(path)};
    return InvalidValue("Only DELETE action is allowed when no attribute value is specified");
  }
  item::Value value = operands.Value(given);
  const Type type = value.type();
  if (verb == item::Verb::kDelete && !IsSet(type)) {
    return InvalidValue("DELETE action with value is not supported for the type {}",
                        item::NameOf(type));
  }
  if (verb == item::Verb::kAdd && type == Type::kList) {
    return item::Action{item::Verb::kSet, path, Appended(path, std::move(value))};
  }
  if (verb == item::Verb::kAdd && type != Type::kNumber && !IsSet(type)) {
    return InvalidValue("ADD action is not supported for the type {}", item::NameOf(type));
  }
  return item::Action{verb, std::move(path), std::move(value)};
}

// Reads each entry of a map with `read`, which may refuse it.
template <typename T>
std::vector<T> ReadEach(const Field& map, std::string_view type,
                        absl::StatusOr<T> (*read)(std::string_view, const Field&, Operands&)) {
  Operands operands(map);
  std::vector<T> all;
  for (const auto& [name, entry] : map.Entries(type)) {
    absl::StatusOr<T> one = read(name, entry, operands);
    map.Refuse(one.status());
    if (one.ok()) all.push_back(*std::move(one));
  }
  return all;
}

}  // namespace

std::optional<item::Projection> ReadAttributesToGet(const Field& input) {
  const Field list = input["AttributesToGet"];
  if (!list) return std::nullopt;
  Operands operands(input);
  item::Projection projection;
  for (const Field& name : list.Length(1, kMaxAttributesToGet).List()) {
    projection.paths.push_back({operands.Name(name.String().value_or(""))});
  }
  return projection;
}

std::optional<item::Update> ReadAttributeUpdates(const Field& input) {
  item::Update update{ReadEach(input["AttributeUpdates"], "AttributeValueUpdate", ReadAction)};
  if (update.actions.empty()) return std::nullopt;
  return update;
}

std::optional<item::KeyCondition> ReadKeyConditions(const Field& input) {
  const Field map = input["KeyConditions"];
  if (!map) return std::nullopt;
  item::KeyCondition condition{ReadComparisons(map)};
  if (condition.terms.empty() || (condition.terms.size() > 2 && !input["IndexName"])) {
    input.Refuse(Invalid("Conditions can be of length 1 or 2 only"));
  }
  return condition;
}

std::optional<item::Condition> ReadExpected(const Field& input) {
  return Connect(input, ReadEach(input["Expected"], "ExpectedAttributeValue", ReadExpectation));
}

std::optional<item::Condition> ReadFilter(const Field& input, std::string_view parameter) {
  return Connect(input, ReadComparisons(input[parameter]));
}

Work InLegacyWords(Work work) {
  absl::StatusOr<std::string> body = co_await work;
  const std::string_view message = MessageOf(body.status());
  for (const auto& [modern, legacy] : kRewordings) {
    if (message.starts_with(modern)) {
      co_return Invalid("{}{}", legacy, message.substr(modern.size()));
    }
  }
  co_return body;
}

}  // namespace roundel::router::dynamodb
