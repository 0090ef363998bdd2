#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "item/evaluate.h"
#include "item/paths.h"

namespace roundel::item {
namespace {

// Sorted by Precedes, so paths that begin alike are neighbours.
using SortedPaths = std::span<const Path* const>;

// Removes and returns the leading paths for which `alike` holds.
template <typename Alike>
SortedPaths TakeWhile(SortedPaths& paths, Alike alike) {
  const SortedPaths taken(paths.begin(), std::ranges::find_if_not(paths, alike));
  paths = paths.subspan(taken.size());
  return taken;
}

// What the paths reach of `value`, to which their first `depth` steps have led.
std::optional<Value> Pick(const Value* value, SortedPaths paths, size_t depth) {
  if (value == nullptr) return std::nullopt;
  if (paths.front()->steps.size() == depth) return *value;
  List elements;
  std::vector<Attribute> entries;
  while (!paths.empty()) {
    const PathStep& step = paths.front()->steps[depth];
    const SortedPaths group =
        TakeWhile(paths, [&](const Path* path) { return path->steps[depth] == step; });
    std::optional<Value> part = Pick(Follow(step, *value), group, depth + 1);
    if (!part) continue;
    if (const auto* name = std::get_if<std::string>(&step)) {
      entries.push_back({*name, *std::move(part)});
    } else {
      elements.push_back(*std::move(part));
    }
  }
  if (!elements.empty()) return Value(std::move(elements));
  if (!entries.empty()) return Map(std::move(entries));
  return std::nullopt;
}

}  // namespace

Item Project(const Projection& projection, const Item& item) {
  std::vector<const Path*> sorted;
  sorted.reserve(projection.paths.size());
  for (const Path& path : projection.paths) sorted.push_back(&path);
  std::ranges::sort(sorted, [](const Path* a, const Path* b) { return Precedes(*a, *b); });

  std::vector<Attribute> attributes;
  for (SortedPaths paths = sorted; !paths.empty();) {
    const std::string& name = paths.front()->attribute;
    const SortedPaths group =
        TakeWhile(paths, [&name](const Path* path) { return path->attribute == name; });
    if (std::optional<Value> part = Pick(item.Find(name), group, 0)) {
      attributes.push_back({name, *std::move(part)});
    }
  }
  return Item(std::move(attributes));
}

Projection UpdatedPaths(const Update& update) {
  Projection projection;
  for (const Action& action : update.actions) projection.paths.push_back(action.path);
  return projection;
}

}  // namespace roundel::item
