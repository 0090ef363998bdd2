#include "item/operand_checks.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/paths.h"

namespace roundel::item {
namespace {

using Operands = std::span<const Operand>;

std::optional<Type> KnownType(const Operand& operand) {
  if (const auto* value = std::get_if<Value>(&operand)) return value->type();
  const auto* call = std::get_if<Call>(&operand);
  if (call != nullptr && call->function == Function::kSize) return Type::kNumber;
  return std::nullopt;
}

absl::Status CheckTypes(std::string_view name, Operands operands,
                        std::initializer_list<Type> allowed) {
  for (const Operand& operand : operands) {
    const std::optional<Type> type = KnownType(operand);
    if (type && std::ranges::find(allowed, *type) == allowed.end()) {
      return Invalid(
          "Incorrect operand type for operator or function; operator or function: {}, operand "
          "type: {}",
          name, NameOf(*type));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOrderable(std::string_view name, Operands operands) {
  return CheckTypes(name, operands, {Type::kString, Type::kNumber, Type::kBinary});
}

absl::Status CheckFirstIsPath(std::string_view name, Operands operands) {
  if (std::holds_alternative<Path>(operands.front())) return absl::OkStatus();
  return Invalid("Operator or function requires a document path; operator or function: {}", name);
}

absl::Status CheckFirstIsDistinct(std::string_view name, Operands operands) {
  const auto* first = std::get_if<Path>(&operands.front());
  if (first == nullptr || std::ranges::count(operands, operands.front()) == 1) {
    return absl::OkStatus();
  }
  return Invalid(
      "The first operand must be distinct from the remaining operands for this operator or "
      "function; operator: {}, first operand: {}",
      name, Describe(*first));
}

// Takes a string, a number or a binary.
std::string DescribeBound(const Value& bound) {
  std::string text;
  if (const auto* string = bound.As<std::string>()) text = *string;
  if (const auto* number = bound.As<Number>()) text = number->ToString();
  if (const auto* binary = bound.As<Binary>()) text = Base64(binary->bytes);
  return fmt::format("AttributeValue: {{{}:{}}}", NameOf(bound.type()), Excerpt(text));
}

absl::Status CheckBounds(Operands operands) {
  const auto* lower = std::get_if<Value>(&operands[1]);
  const auto* upper = std::get_if<Value>(&operands[2]);
  if (lower == nullptr || upper == nullptr || std::is_lteq(Compare(*lower, *upper))) {
    return absl::OkStatus();
  }
  return Invalid(
      "The BETWEEN operator requires {}; lower bound operand: {}, upper bound operand: {}",
      lower->type() == upper->type() ? "upper bound to be greater than or equal to lower bound"
                                     : "same data type for lower and upper bounds",
      DescribeBound(*lower), DescribeBound(*upper));
}

absl::Status CheckTypeName(const Operand& operand) {
  const auto* value = std::get_if<Value>(&operand);
  const auto* name = value != nullptr ? value->As<std::string>() : nullptr;
  if (name == nullptr || TypeNamed(*name)) return absl::OkStatus();
  return Invalid(
      "Invalid attribute type name found; type: {}, valid types: {{S,SS,N,NS,B,BS,BOOL,NULL,L,M}}",
      Excerpt(*name));
}

// AWS's other names for the types that ADD or DELETE refuses; empty for sets.
std::string_view LongNameOf(Type type) {
  switch (type) {
    case Type::kNull:
      return "NULL";
    case Type::kBool:
      return "BOOL";
    case Type::kString:
      return "STRING";
    case Type::kNumber:
      return "NUMBER";
    case Type::kBinary:
      return "Binary";
    case Type::kList:
      return "LIST";
    case Type::kMap:
      return "MAP";
    default:
      return {};
  }
}

}  // namespace

absl::Status CheckOperands(std::string_view name, const Condition& condition) {
  const Operands operands = condition.operands;
  RETURN_IF_ERROR(CheckFirstIsDistinct(name, operands));
  switch (condition.op) {
    case Operator::kLess:
    case Operator::kLessOrEqual:
    case Operator::kGreater:
    case Operator::kGreaterOrEqual:
      return CheckOrderable(name, operands);
    case Operator::kBetween:
      RETURN_IF_ERROR(CheckOrderable(name, operands));
      return CheckBounds(operands);
    case Operator::kIn:
      if (operands.size() - 1 <= kMaxInOperands) return absl::OkStatus();
      return Invalid("The IN operator is provided with too many operands; number of operands: {}",
                     operands.size() - 1);
    case Operator::kExists:
    case Operator::kNotExists:
      return CheckFirstIsPath(name, operands);
    case Operator::kHasType:
      RETURN_IF_ERROR(CheckTypes(name, operands.subspan(1), {Type::kString}));
      return CheckTypeName(operands[1]);
    case Operator::kBeginsWith:
      return CheckTypes(name, operands, {Type::kString, Type::kBinary});
    default:
      return absl::OkStatus();
  }
}

absl::Status CheckOperands(std::string_view name, const Call& call) {
  switch (call.function) {
    case Function::kSize:
      return CheckTypes(name, call.arguments,
                        {Type::kString, Type::kBinary, Type::kStringSet, Type::kNumberSet,
                         Type::kBinarySet, Type::kList, Type::kMap});
    case Function::kIfNotExists:
      return CheckFirstIsPath(name, call.arguments);
    case Function::kListAppend:
      return CheckTypes(name, call.arguments, {Type::kList});
    default:
      return CheckTypes(name, call.arguments, {Type::kNumber});
  }
}

absl::Status CheckOperands(std::string_view name, const Action& action) {
  if (action.verb == Verb::kSet || action.verb == Verb::kRemove) return absl::OkStatus();
  const Type type = std::get<Value>(action.operand).type();
  if (LongNameOf(type).empty() || (action.verb == Verb::kAdd && type == Type::kNumber)) {
    return absl::OkStatus();
  }
  return Invalid(  // AWS names this type set for DELETE too.
      "Incorrect operand type for operator or function; operator: {}, operand type: {}, typeSet: "
      "ALLOWED_FOR_ADD_OPERAND",
      name, LongNameOf(type));
}

}  // namespace roundel::item
