#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "base/check.h"
#include "base/overloaded.h"
#include "item/evaluate.h"
#include "item/paths.h"
#include "item/utf8.h"

namespace roundel::item {
namespace {

// What size() gives. Numbers, booleans and nulls have no size.
std::optional<size_t> LengthOf(const Value& value) {
  using Length = std::optional<size_t>;
  return std::visit(
      Overloaded{
          [](const std::string& string) -> Length { return Utf16Length(string); },
          [](const Binary& binary) -> Length { return binary.bytes.size(); },
          [](const List& list) -> Length { return list.size(); },
          [](const Map& map) -> Length { return map.size(); },
          []<typename Member>(const Set<Member>& set) -> Length { return set.members().size(); },
          [](const auto& /*scalar*/) -> Length { return std::nullopt; },
      },
      value.variant());
}

// The operand's value, or null if it has none. One that has to be computed is kept in `room`.
const Value* ValueOf(const Operand& operand, const Item& item, Value& room) {
  if (const auto* path = std::get_if<Path>(&operand)) return Follow(*path, item);
  if (const auto* value = std::get_if<Value>(&operand)) return value;
  const auto& call = std::get<Call>(operand);
  if (call.function != Function::kSize) return nullptr;
  const Value* argument = ValueOf(call.arguments.front(), item, room);
  const std::optional<size_t> length = argument != nullptr ? LengthOf(*argument) : std::nullopt;
  if (!length) return nullptr;
  room = Number(static_cast<int64_t>(*length));
  return &room;
}

// The bytes of a string or binary, if `other` is of the same type.
const std::string* BytesIfLike(const Value& value, const Value& other) {
  if (value.type() != other.type()) return nullptr;
  const auto* binary = value.As<Binary>();
  return binary != nullptr ? &binary->bytes : value.As<std::string>();
}

bool BeginsWith(const Value& subject, const Value& prefix) {
  const std::string* bytes = BytesIfLike(subject, prefix);
  return bytes != nullptr && bytes->starts_with(*BytesIfLike(prefix, subject));
}

template <typename Member>
bool HasMember(const Value& subject, const Value& part) {
  const auto* set = subject.As<Set<Member>>();
  const auto* member = part.As<Member>();
  return set != nullptr && member != nullptr && set->Contains(*member);
}

bool HasPart(const Value& subject, const Value& part) {
  if (const std::string* bytes = BytesIfLike(subject, part)) {
    const std::string& sought = *BytesIfLike(part, subject);
    // Unlike std::string::find, memmem is never quadratic.
    return memmem(bytes->data(), bytes->size(), sought.data(), sought.size()) != nullptr;
  }
  if (const auto* list = subject.As<List>()) return std::ranges::find(*list, part) != list->end();
  return HasMember<std::string>(subject, part) || HasMember<Number>(subject, part) ||
         HasMember<Binary>(subject, part);
}

bool HasType(const Value& subject, const Value& type) {
  const auto* name = type.As<std::string>();
  return name != nullptr && *name == NameOf(subject.type());
}

// Takes an operator of two operands other than <>.
bool Holds(const Operand& left, Operator op, const Operand& right, const Item& item) {
  Value left_room;
  Value right_room;
  const Value* subject = ValueOf(left, item, left_room);
  const Value* object = ValueOf(right, item, right_room);
  if (subject == nullptr || object == nullptr) return false;
  switch (op) {
    case Operator::kLess:
      return std::is_lt(Compare(*subject, *object));
    case Operator::kLessOrEqual:
      return std::is_lteq(Compare(*subject, *object));
    case Operator::kGreater:
      return std::is_gt(Compare(*subject, *object));
    case Operator::kGreaterOrEqual:
      return std::is_gteq(Compare(*subject, *object));
    case Operator::kHasType:
      return HasType(*subject, *object);
    case Operator::kBeginsWith:
      return BeginsWith(*subject, *object);
    case Operator::kContains:
      return HasPart(*subject, *object);
    default:
      CHECK(op == Operator::kEqual, "not an operator of two operands");
      return *subject == *object;
  }
}

bool Exists(const Operand& operand, const Item& item) {
  Value room;
  return ValueOf(operand, item, room) != nullptr;
}

}  // namespace

bool Matches(const Condition& condition, const Item& item) {
  const std::span<const Operand> operands = condition.operands;
  const auto matches = [&item](const Condition& child) { return Matches(child, item); };
  const auto equals_subject = [&](const Operand& candidate) {
    return Holds(operands[0], Operator::kEqual, candidate, item);
  };
  switch (condition.op) {
    case Operator::kAnd:
      return std::ranges::all_of(condition.children, matches);
    case Operator::kOr:
      return std::ranges::any_of(condition.children, matches);
    case Operator::kNot:
      return !matches(condition.children.front());
    case Operator::kExists:
      return Exists(operands[0], item);
    case Operator::kNotExists:
      return !Exists(operands[0], item);
    case Operator::kNotEqual:
      return !equals_subject(operands[1]);
    case Operator::kIn:
      return std::ranges::any_of(operands.subspan(1), equals_subject);
    case Operator::kBetween:
      return Holds(operands[0], Operator::kGreaterOrEqual, operands[1], item) &&
             Holds(operands[0], Operator::kLessOrEqual, operands[2], item);
    default:
      return Holds(operands[0], condition.op, operands[1], item);
  }
}

}  // namespace roundel::item
