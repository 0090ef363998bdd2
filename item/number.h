#pragma once

#include <absl/status/statusor.h>

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace roundel::item {

// An exact decimal of at most 38 significant digits: zero, or of a magnitude from 1E-130 to just
// under 1E+126. Nothing is ever rounded. Equal numbers have one representation.
class Number {
 public:
  static constexpr size_t kMaxDigits = 38;
  static constexpr int kMinExponent = -130;
  static constexpr int kMaxExponent = 125;

  Number() = default;  // Zero.
  explicit Number(int64_t integer);

  // Accepts `[+-]digits[.digits][E[+-]digits]`, where one side of the point may be empty. Takes
  // time linear in the text, whatever the exponent.
  static absl::StatusOr<Number> Parse(std::string_view text);
  // The number d.ddd * 10^exponent, for decimal `digits`, which may begin and end with zeros.
  static absl::StatusOr<Number> FromDigits(bool negative, std::string_view digits,
                                           int64_t exponent);

  // As DynamoDB prints it: no exponent, no plus sign and no needless zero.
  std::string ToString() const;
  // What the number adds to an item's size.
  size_t Size() const;

  // These fail if the exact result is not a Number.
  absl::StatusOr<Number> Plus(const Number& other) const;
  absl::StatusOr<Number> Minus(const Number& other) const;

  bool is_zero() const { return digits_.empty(); }
  bool negative() const { return negative_; }
  // The significant digits: neither the first nor the last is '0', and zero has none.
  std::string_view digits() const { return digits_; }
  // The power of ten of the first digit.
  int exponent() const { return exponent_; }

  bool operator==(const Number&) const = default;
  std::strong_ordering operator<=>(const Number& other) const;

 private:
  std::string digits_;
  int16_t exponent_ = 0;
  bool negative_ = false;
};

}  // namespace roundel::item
