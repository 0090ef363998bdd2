// An update runs in two phases: every action is first worked out against the old item, and only
// then is a copy changed.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/status.h"
#include "item/evaluate.h"
#include "item/limits.h"
#include "item/paths.h"
#include "item/validate.h"

namespace roundel::item {
namespace {

// What a path holds afterwards, if anything.
using Outcome = std::optional<Value>;

struct Change {
  const Path* path;
  Outcome outcome;
};

absl::Status WrongDataType() {
  return Invalid("An operand in the update expression has an incorrect data type");
}

absl::Status InvalidUpdatePath() {
  return Invalid("The document path provided in the update expression is invalid for update");
}

absl::StatusOr<Value> Arithmetic(const Value& left, Function function, const Value& right) {
  const auto* first = left.As<Number>();
  const auto* second = right.As<Number>();
  if (first == nullptr || second == nullptr) return WrongDataType();
  return function == Function::kPlus ? first->Plus(*second) : first->Minus(*second);
}

absl::StatusOr<Value> Concatenation(Value left, const Value& right) {
  auto* first = left.As<List>();
  const auto* second = right.As<List>();
  if (first == nullptr || second == nullptr) return WrongDataType();
  first->insert(first->end(), second->begin(), second->end());
  // PartiQL nests these, so one statement can name a large list hundreds of times.
  if (ValueSize(left) > kMaxItemBytes) return UpdateTooLarge();
  return left;
}

absl::StatusOr<Value> Compute(const Operand& operand, const Item& item) {
  if (const auto* value = std::get_if<Value>(&operand)) return *value;
  if (const auto* path = std::get_if<Path>(&operand)) {
    if (const Value* value = Follow(*path, item)) return *value;
    return Invalid(
        "The provided expression refers to an attribute that does not exist in the item");
  }
  const auto& [function, arguments] = std::get<Call>(operand);
  if (function == Function::kSize) return WrongDataType();
  if (function == Function::kIfNotExists) {
    const auto* path = std::get_if<Path>(&arguments.front());
    const bool absent = path != nullptr && Follow(*path, item) == nullptr;
    return Compute(arguments[absent ? 1 : 0], item);
  }
  ASSIGN_OR_RETURN(Value left, Compute(arguments[0], item));
  ASSIGN_OR_RETURN(const Value right, Compute(arguments[1], item));
  if (function == Function::kListAppend) return Concatenation(std::move(left), right);
  return Arithmetic(left, function, right);
}

template <typename SetType>
Outcome ChangedSet(const Value& old, Verb verb, const Value& operand) {
  const SetType& set = *old.As<SetType>();
  if (verb == Verb::kAdd) return set.With(*operand.As<SetType>());
  return set.Without(*operand.As<SetType>());
}

// ADD or DELETE on a value that exists.
absl::StatusOr<Outcome> Combine(const Value& old, Verb verb, const Value& operand) {
  if (old.type() != operand.type()) return WrongDataType();
  switch (old.type()) {
    case Type::kStringSet:
      return ChangedSet<StringSet>(old, verb, operand);
    case Type::kNumberSet:
      return ChangedSet<NumberSet>(old, verb, operand);
    case Type::kBinarySet:
      return ChangedSet<BinarySet>(old, verb, operand);
    default:
      if (verb == Verb::kDelete) return WrongDataType();
      return Arithmetic(old, Function::kPlus, operand);
  }
}

// The map or list in which a nested path ends. Null if there is none, or it is of the other kind.
const Value* ContainerOf(const Path& path, const Item& item) {
  const Value* value = item.Find(path.attribute);
  for (size_t i = 0; i + 1 < path.steps.size() && value != nullptr; ++i) {
    value = Follow(path.steps[i], *value);
  }
  const Type kind = std::holds_alternative<uint32_t>(path.steps.back()) ? Type::kList : Type::kMap;
  return value != nullptr && value->type() == kind ? value : nullptr;
}

absl::StatusOr<Outcome> OutcomeOf(const Action& action, const Item& item) {
  ASSIGN_OR_RETURN(Value operand, Compute(action.operand, item));
  if (!action.path.steps.empty() && ContainerOf(action.path, item) == nullptr) {
    return InvalidUpdatePath();
  }
  if (action.verb == Verb::kRemove) return Outcome();
  if (action.verb == Verb::kSet) return Outcome(std::move(operand));
  if (const Value* old = Follow(action.path, item)) return Combine(*old, action.verb, operand);
  return action.verb == Verb::kAdd ? Outcome(std::move(operand)) : Outcome();
}

// In the order in which to make them, so that each index means what it did in the old item: first
// the writes, ascending, as those past a list's end append; then the removals, descending.
absl::StatusOr<std::vector<Change>> PlanChanges(const Update& update, const Item& item) {
  std::vector<Change> changes;
  size_t written_bytes = 0;
  for (const Action& action : update.actions) {
    ASSIGN_OR_RETURN(Outcome outcome, OutcomeOf(action, item));
    if (!outcome && Follow(action.path, item) == nullptr) continue;
    // Checked on the way, since hundreds of actions may each copy a large value.
    if (outcome) written_bytes += ValueSize(*outcome);
    if (written_bytes > kMaxItemBytes) return UpdateTooLarge();
    changes.push_back({&action.path, std::move(outcome)});
  }
  std::ranges::sort(changes, [](const Change& left, const Change& right) {
    if (left.outcome.has_value() != right.outcome.has_value()) return left.outcome.has_value();
    return left.outcome ? Precedes(*left.path, *right.path) : Precedes(*right.path, *left.path);
  });
  return changes;
}

void ChangeEntry(Map& map, const std::string& name, Outcome outcome) {
  if (outcome) {
    map.Put(name, *std::move(outcome));
  } else {
    map.Erase(name);
  }
}

void ChangeElement(List& list, uint32_t index, Outcome outcome) {
  if (index >= list.size()) {
    if (outcome) list.push_back(*std::move(outcome));
  } else if (outcome) {
    list[index] = *std::move(outcome);
  } else {
    list.erase(list.begin() + index);
  }
}

absl::Status MakeChange(const Path& path, Outcome outcome, Item& item) {
  if (path.steps.empty()) {
    ChangeEntry(item, path.attribute, std::move(outcome));
    return absl::OkStatus();
  }
  auto* container = const_cast<Value*>(ContainerOf(path, item));
  if (container == nullptr) return InvalidUpdatePath();  // The paths overlapped.
  if (auto* list = container->As<List>()) {
    ChangeElement(*list, std::get<uint32_t>(path.steps.back()), std::move(outcome));
  } else {
    ChangeEntry(*container->As<Map>(), std::get<std::string>(path.steps.back()),
                std::move(outcome));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Item> Apply(const Update& update, const Item& item) {
  ASSIGN_OR_RETURN(std::vector<Change> changes, PlanChanges(update, item));
  Item updated = item;
  for (Change& change : changes) {
    RETURN_IF_ERROR(MakeChange(*change.path, std::move(change.outcome), updated));
  }
  if (ItemSize(updated) > kMaxItemBytes) return UpdateTooLarge();
  RETURN_IF_ERROR(ValidateItem(updated));
  return updated;
}

}  // namespace roundel::item
