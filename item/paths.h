// Following, ordering and comparing document paths.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "item/expression.h"

namespace roundel::item {

// Null if the step or path leads nowhere.
const Value* Follow(const PathStep& step, const Value& value);
const Value* Follow(const Path& path, const Item& item);

// Puts a path before its extensions, and a list's elements in the order of their indexes.
bool Precedes(const Path& left, const Path& right);

// As AWS's messages show a path: `a.b[2]` is "[a, b, [2]]".
std::string Describe(const Path& path);

// Fails if one path leads through another, or if two take one value for both a map and a list.
absl::Status CheckDisjoint(const std::vector<Path>& paths);

}  // namespace roundel::item
