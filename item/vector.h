// Vectors. In an item a vector is a list of numbers. In an index's entry it is a binary of 32-bit
// floats, least significant byte first, so the entry's size counts four bytes for each.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "item/key.h"
#include "item/value.h"

namespace roundel::item {

enum class Distance : uint8_t { kCosine = 1, kEuclidean, kDotProduct };

struct VectorSchema {
  std::string attribute;
  uint32_t dimensions = 0;
  Distance distance = Distance::kCosine;
  std::vector<KeyAttribute> filters;

  bool operator==(const VectorSchema&) const = default;
};

// The nearest float, or nothing if the number is too large for any.
std::optional<float> ToFloat(const Number& number);

// Checks the value that an item has under the schema's attribute.
absl::Status ValidateVector(std::string_view index_name, const VectorSchema& schema,
                            const Value& value);

// Takes a value that has passed its check.
Binary PackVector(const Value& list);
std::vector<float> UnpackVector(const Binary& packed);
// Each number is the shortest decimal that gives its float, which must be finite.
List ListOf(std::span<const float> vector);

}  // namespace roundel::item
