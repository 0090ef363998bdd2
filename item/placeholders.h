#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "item/value.h"

namespace roundel::item {

// One request's ExpressionAttributeNames and ExpressionAttributeValues. Create it, parse each of
// the request's expressions with it, and then call CheckAllUsed.
class Placeholders {
 public:
  // From "#name" to an attribute's name.
  using Names = std::map<std::string, std::string, std::less<>>;

  Placeholders() = default;  // None.
  // `values` is keyed by ":name". Checks the keys, the values and their total size.
  static absl::StatusOr<Placeholders> Create(Names names, Map values);

  // Fails if a placeholder was given that no expression used.
  absl::Status CheckAllUsed() const;

  // For the parser. Null if the placeholder is not defined.
  const std::string* UseName(std::string_view placeholder);
  const Value* UseValue(std::string_view placeholder);

 private:
  Names names_;
  Map values_;
  std::set<std::string, std::less<>> used_;
};

// How AWS reports that the value of `placeholder` could not be built, such as an empty set.
absl::Status InvalidPlaceholderValue(std::string_view placeholder, const absl::Status& cause);

}  // namespace roundel::item
