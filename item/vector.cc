#include "item/vector.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <limits>

#include "base/status.h"

namespace roundel::item {
namespace {

static_assert(std::endian::native == std::endian::little && std::numeric_limits<float>::is_iec559);

// A sign, a number's digits and its exponent.
using FloatText = std::array<char, Number::kMaxDigits + 8>;

bool FitsFloat(const Value& value) {
  const auto* number = value.As<Number>();
  return number != nullptr &&
         (number->exponent() < std::numeric_limits<float>::max_exponent10 || ToFloat(*number));
}

}  // namespace

std::optional<float> ToFloat(const Number& number) {
  if (number.is_zero()) return 0;
  FloatText text{};
  char* end = std::ranges::copy(number.digits(), text.data()).out;
  *end++ = 'e';
  const int exponent = number.exponent() + 1 - static_cast<int>(number.digits().size());
  end = std::to_chars(end, text.data() + text.size(), exponent).ptr;
  float magnitude = 0;
  if (std::from_chars(text.data(), end, magnitude).ec != std::errc()) {
    return number.exponent() < 0 ? std::optional<float>(0) : std::nullopt;
  }
  return number.negative() ? -magnitude : magnitude;
}

absl::Status ValidateVector(std::string_view index_name, const VectorSchema& schema,
                            const Value& value) {
  constexpr std::string_view kOpening = "One or more parameter values were invalid.";
  const auto* list = value.As<List>();
  if (list == nullptr) {
    return Invalid(
        "{} Invalid type for parameter {}, Expected: 32-bit floating point number list IndexName: "
        "{}",
        kOpening, schema.attribute, index_name);
  }
  if (list->size() != schema.dimensions) {
    return Invalid("{} Invalid size for parameter {}, Expected: {}, Actual: {} IndexName: {}",
                   kOpening, schema.attribute, schema.dimensions, list->size(), index_name);
  }
  const auto misfit = std::ranges::find_if_not(*list, FitsFloat);
  if (misfit == list->end()) return absl::OkStatus();
  return Invalid(
      "{} Invalid type for parameter {}[{}], Expected: 32-bit floating point number, Actual: {}. "
      "IndexName: {}",
      kOpening, schema.attribute, misfit - list->begin(), NameOf(misfit->type()), index_name);
}

Binary PackVector(const Value& list) {
  Binary packed;
  packed.bytes.reserve(list.As<List>()->size() * sizeof(float));
  for (const Value& element : *list.As<List>()) {
    const auto bytes =
        std::bit_cast<std::array<char, sizeof(float)>>(*ToFloat(*element.As<Number>()));
    packed.bytes.append(bytes.data(), bytes.size());
  }
  return packed;
}

std::vector<float> UnpackVector(const Binary& packed) {
  std::vector<float> vector(packed.bytes.size() / sizeof(float));
  std::memcpy(vector.data(), packed.bytes.data(), vector.size() * sizeof(float));
  return vector;
}

List ListOf(std::span<const float> vector) {
  List list;
  list.reserve(vector.size());
  for (const float element : vector) {
    FloatText text{};
    const char* end = std::to_chars(text.data(), text.data() + text.size(), element,
                                    std::chars_format::scientific)
                          .ptr;
    list.emplace_back(*Number::Parse({text.data(), end}));
  }
  return list;
}

}  // namespace roundel::item
