#include "item/number.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/status.h"
#include "item/messages.h"

namespace roundel::item {
namespace {

// Removes a leading sign, and tells whether it was a minus.
bool TakeSign(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Reads what follows the digits of a number: nothing, or an exponent that fits 64 bits.
std::optional<int64_t> ParseExponent(std::string_view text) {
  if (text.empty()) return 0;
  if (text.front() != 'e' && text.front() != 'E') return std::nullopt;
  text.remove_prefix(1);
  const bool minus = TakeSign(text);
  const std::string_view digits = TakeDigits(text);
  int64_t exponent = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  if (parsed.ec != std::errc() || !text.empty()) return std::nullopt;
  // Still out of range after any shift by the length of a text, and safe to add such a shift to.
  exponent = std::min(exponent, int64_t{1} << 60);
  return minus ? -exponent : exponent;
}

absl::Status CheckExponent(int64_t exponent) {
  if (exponent > Number::kMaxExponent) {
    return Invalid(
        "Number overflow. Attempting to store a number with magnitude larger than supported range");
  }
  if (exponent < Number::kMinExponent) {
    return Invalid(
        "Number underflow. Attempting to store a number with magnitude smaller than supported "
        "range");
  }
  return absl::OkStatus();
}

// The power of ten of the last digit.
int LowestPower(const Number& number) {
  return number.exponent() + 1 - static_cast<int>(number.digits().size());
}

int DigitAt(const Number& number, int power) {
  if (power > number.exponent() || power < LowestPower(number)) return 0;
  return number.digits()[number.exponent() - power] - '0';
}

// Neither may be zero.
std::strong_ordering CompareMagnitudes(const Number& left, const Number& right) {
  return std::pair(left.exponent(), left.digits()) <=> std::pair(right.exponent(), right.digits());
}

int SignOf(const Number& number) {
  if (number.is_zero()) return 0;
  return number.negative() ? -1 : 1;
}

}  // namespace

Number::Number(int64_t integer) : Number(*Parse(std::to_string(integer))) {}

absl::StatusOr<Number> Number::Parse(std::string_view text) {
  std::string_view rest = text;
  const bool negative = TakeSign(rest);
  std::string digits(TakeDigits(rest));
  const int64_t whole_digits = std::ssize(digits);
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    digits += TakeDigits(rest);
  }
  const std::optional<int64_t> exponent = ParseExponent(rest);
  if (digits.empty() || !exponent) {
    return Invalid("The parameter cannot be converted to a numeric value: {}", Excerpt(text));
  }
  ASSIGN_OR_RETURN(Number number, FromDigits(negative, digits, *exponent + whole_digits - 1));
  // AWS refuses 0E+126, although it is zero.
  if (number.is_zero()) RETURN_IF_ERROR(CheckExponent(*exponent));
  return number;
}

absl::StatusOr<Number> Number::FromDigits(bool negative, std::string_view digits,
                                          int64_t exponent) {
  Number number;
  const size_t first = digits.find_first_not_of('0');
  if (first == std::string_view::npos) return number;
  digits = digits.substr(first, digits.find_last_not_of('0') + 1 - first);
  exponent -= static_cast<int64_t>(first);
  RETURN_IF_ERROR(CheckExponent(exponent));
  if (digits.size() > kMaxDigits) {
    return Invalid("Attempting to store more than {} significant digits in a Number", kMaxDigits);
  }
  number.digits_ = digits;
  number.exponent_ = static_cast<int16_t>(exponent);
  number.negative_ = negative;
  return number;
}

std::string Number::ToString() const {
  std::string text = negative_ ? "-" : "";
  const int lowest = std::min(LowestPower(*this), 0);
  for (int power = std::max(exponent(), 0); power >= lowest; --power) {
    if (power == -1) text += '.';
    text += static_cast<char>('0' + DigitAt(*this, power));
  }
  return text;
}

size_t Number::Size() const {
  const size_t whole = std::min<size_t>(std::max(exponent_ + 1, 0), digits_.size());
  const size_t fraction = digits_.size() - whole;
  return 1 + ((whole + 1) / 2) + ((fraction + 1) / 2) + (negative_ ? 1 : 0);
}

absl::StatusOr<Number> Number::Plus(const Number& other) const {
  if (is_zero()) return other;
  if (other.is_zero()) return *this;
  // Adds to, or takes from, the larger magnitude, which therefore gives the sign.
  const bool swap = std::is_lt(CompareMagnitudes(*this, other));
  const Number& larger = swap ? other : *this;
  const Number& smaller = swap ? *this : other;
  const int direction = negative_ == other.negative_ ? 1 : -1;
  const int highest = larger.exponent() + 1;  // Room for a carry.
  const int lowest = std::min(LowestPower(larger), LowestPower(smaller));

  std::string sum(highest - lowest + 1, '0');
  int carry = 0;
  for (int power = lowest; power <= highest; ++power) {
    // The extra ten keeps a borrow from making the column negative.
    const int column = 10 + DigitAt(larger, power) + (direction * DigitAt(smaller, power)) + carry;
    sum[highest - power] = static_cast<char>('0' + (column % 10));
    carry = (column / 10) - 1;
  }
  return FromDigits(larger.negative_, sum, highest);
}

absl::StatusOr<Number> Number::Minus(const Number& other) const {
  Number negated = other;
  negated.negative_ = SignOf(other) > 0;
  return Plus(negated);
}

std::strong_ordering Number::operator<=>(const Number& other) const {
  if (is_zero() || SignOf(*this) != SignOf(other)) return SignOf(*this) <=> SignOf(other);
  return negative_ ? CompareMagnitudes(other, *this) : CompareMagnitudes(*this, other);
}

}  // namespace roundel::item
