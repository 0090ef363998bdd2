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
bool Relates(const Value& subject, Operator op, const Value& object) {
  switch (op) {
    case Operator::kLess:
      return std::is_lt(Compare(subject, object));
    case Operator::kLessOrEqual:
      return std::is_lteq(Compare(subject, object));
    case Operator::kGreater:
      return std::is_gt(Compare(subject, object));
    case Operator::kGreaterOrEqual:
      return std::is_gteq(Compare(subject, object));
    case Operator::kHasType:
      return HasType(subject, object);
    case Operator::kBeginsWith:
      return BeginsWith(subject, object);
    case Operator::kContains:
      return HasPart(subject, object);
    default:
      CHECK(op == Operator::kEqual, "not an operator of two operands");
      return subject == object;
  }
}

// Whether it may take long to go through the value.
bool MayBeLong(const Value& value) {
  constexpr size_t kShortBytes = 256;
  if (const auto* binary = value.As<Binary>()) return binary->bytes.size() > kShortBytes;
  if (const auto* string = value.As<std::string>()) return string->size() > kShortBytes;
  return value.type() >= Type::kStringSet;
}

}  // namespace

bool Matcher::Matches(const Condition& condition) {
  const std::span<const Operand> operands = condition.operands;
  const auto matches = [this](const Condition& child) { return Matches(child); };
  const auto equals_subject = [&](const Operand& candidate) {
    return Holds(operands[0], Operator::kEqual, candidate);
  };
  Value room;
  switch (condition.op) {
    case Operator::kAnd:
      return std::ranges::all_of(condition.children, matches);
    case Operator::kOr:
      return std::ranges::any_of(condition.children, matches);
    case Operator::kNot:
      return !matches(condition.children.front());
    case Operator::kExists:
      return ValueOf(operands[0], room) != nullptr;
    case Operator::kNotExists:
      return ValueOf(operands[0], room) == nullptr;
    case Operator::kNotEqual:
      return !equals_subject(operands[1]);
    case Operator::kIn:
      return std::ranges::any_of(operands.subspan(1), equals_subject);
    case Operator::kBetween:
      return Holds(operands[0], Operator::kGreaterOrEqual, operands[1]) &&
             Holds(operands[0], Operator::kLessOrEqual, operands[2]);
    default:
      return Holds(operands[0], condition.op, operands[1]);
  }
}

const Value* Matcher::ValueOf(const Operand& operand, Value& room) {
  if (const auto* path = std::get_if<Path>(&operand)) return Follow(*path, item_);
  if (const auto* value = std::get_if<Value>(&operand)) return value;
  const auto& call = std::get<Call>(operand);
  const Value* argument =
      call.function == Function::kSize ? ValueOf(call.arguments.front(), room) : nullptr;
  if (argument == nullptr) return nullptr;
  std::optional<size_t> length;
  if (argument->type() == Type::kString && MayBeLong(*argument)) {
    const auto [known, added] = lengths_.try_emplace(argument);
    if (added) known->second = *LengthOf(*argument);
    length = known->second;
  } else {
    length = LengthOf(*argument);
  }
  if (!length) return nullptr;
  room = Number(static_cast<int64_t>(*length));
  return &room;
}

// A test against a constant takes no longer than the constant or the item is large, and the
// constants together are bounded. Two paths cost only a few bytes to name again.
bool Matcher::Holds(const Operand& left, Operator op, const Operand& right) {
  Value left_room;
  Value right_room;
  const Value* subject = ValueOf(left, left_room);
  const Value* object = ValueOf(right, right_room);
  if (subject == nullptr || object == nullptr) return false;
  if (!std::holds_alternative<Path>(left) || !std::holds_alternative<Path>(right) ||
      !MayBeLong(*subject)) {
    return Relates(*subject, op, *object);
  }
  const auto [known, added] = relations_.try_emplace({subject, op, object});
  if (added) known->second = Relates(*subject, op, *object);
  return known->second;
}

size_t CountOperands(const Condition& condition) {
  size_t count = condition.operands.size();
  for (const Condition& child : condition.children) count += CountOperands(child);
  return count;
}

}  // namespace roundel::item
