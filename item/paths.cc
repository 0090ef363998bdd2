#include "item/paths.h"

#include <algorithm>
#include <tuple>

#include "base/status.h"
#include "item/messages.h"

namespace roundel::item {
namespace {

absl::Status CheckPairDisjoint(const Path& one, const Path& two) {
  if (one.attribute != two.attribute) return absl::OkStatus();
  const auto [in_one, in_two] = std::ranges::mismatch(one.steps, two.steps);
  const bool overlap = in_one == one.steps.end() || in_two == two.steps.end();
  if (!overlap && in_one->index() == in_two->index()) return absl::OkStatus();
  return Invalid(
      "Two document paths {} with each other; must remove or rewrite one of these paths; path one: "
      "{}, path two: {}",
      overlap ? "overlap" : "conflict", Describe(one), Describe(two));
}

}  // namespace

const Value* Follow(const PathStep& step, const Value& value) {
  if (const auto* name = std::get_if<std::string>(&step)) {
    const auto* map = value.As<Map>();
    return map != nullptr ? map->Find(*name) : nullptr;
  }
  const uint32_t index = std::get<uint32_t>(step);
  const auto* list = value.As<List>();
  return list != nullptr && index < list->size() ? &(*list)[index] : nullptr;
}

const Value* Follow(const Path& path, const Item& item) {
  const Value* value = item.Find(path.attribute);
  for (const PathStep& step : path.steps) {
    if (value != nullptr) value = Follow(step, *value);
  }
  return value;
}

bool Precedes(const Path& left, const Path& right) {
  return std::tie(left.attribute, left.steps) < std::tie(right.attribute, right.steps);
}

std::string Describe(const Path& path) {
  std::string text = path.attribute;
  for (const PathStep& step : path.steps) {
    const auto* name = std::get_if<std::string>(&step);
    text += name != nullptr ? ", " + *name : fmt::format(", [{}]", std::get<uint32_t>(step));
  }
  return fmt::format("[{}]", Excerpt(text));
}

absl::Status CheckDisjoint(const std::vector<Path>& paths) {
  for (size_t later = 1; later < paths.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      RETURN_IF_ERROR(CheckPairDisjoint(paths[earlier], paths[later]));
    }
  }
  return absl::OkStatus();
}

}  // namespace roundel::item
