#include "item/validate.h"

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"

namespace roundel::item {
namespace {

absl::Status ValidateAtLevel(const Value& value, size_t level);

absl::Status ValidateEntries(const Map& map, size_t level) {
  for (const auto& [name, value] : map) {
    if (name.empty()) return InvalidParameter("Empty attribute name");
    if (name.size() > kMaxAttributeNameBytes) {
      return InvalidParameter(fmt::format("Attribute name is too large, must be less than {} bytes",
                                          kMaxAttributeNameBytes + 1));
    }
    RETURN_IF_ERROR(ValidateAtLevel(value, level));
  }
  return absl::OkStatus();
}

absl::Status ValidateAtLevel(const Value& value, size_t level) {
  if (level > kMaxNesting) return NestingError();
  if (const auto* map = value.As<Map>()) return ValidateEntries(*map, level + 1);
  if (const auto* list = value.As<List>()) {
    for (const Value& element : *list) RETURN_IF_ERROR(ValidateAtLevel(element, level + 1));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateValue(const Value& value) { return ValidateAtLevel(value, 1); }

absl::Status ValidateItem(const Item& item) {
  RETURN_IF_ERROR(ValidateEntries(item, 1));
  return ItemSize(item) > kMaxItemBytes ? ItemTooLarge() : absl::OkStatus();
}

absl::Status NestingError() {
  return Invalid(
      "Nesting Levels have exceeded supported limits: Attributes in the item have nested levels "
      "beyond supported limit");
}

absl::Status ItemTooLarge() { return Invalid("Item size has exceeded the maximum allowed size"); }

absl::Status UpdateTooLarge() {
  return Invalid("Item size to update has exceeded the maximum allowed size");
}

}  // namespace roundel::item
