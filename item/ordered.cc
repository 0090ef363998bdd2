#include "item/ordered.h"

#include <utility>

#include "base/check.h"

namespace roundel::item {
namespace {

// In a string, what follows a zero byte says whether it is content or the end.
constexpr uint8_t kEndOfString = 0x01;
constexpr uint8_t kEscapedZero = 0xff;

// A number's first byte.
constexpr uint8_t kNegativeNumber = 1;
constexpr uint8_t kZeroNumber = 2;
constexpr uint8_t kPositiveNumber = 3;

// A negative number's other bytes are inverted, so that larger magnitudes come first.
uint8_t InversionFor(bool negative) { return negative ? 0xff : 0x00; }

std::string ReadOrderedBytes(ByteReader& reader) {
  std::string bytes;
  while (true) {
    bytes += reader.Bytes(reader.rest().find('\0'));
    reader.Byte();
    const uint8_t marker = reader.Byte();
    if (marker != kEscapedZero) {
      if (marker != kEndOfString) reader.Fail();
      return bytes;
    }
    bytes += '\0';
  }
}

}  // namespace

void AppendOrdered(std::string& out, const Value& value) {
  if (const auto* number = value.As<Number>()) {
    AppendOrderedNumber(out, *number);
    return;
  }
  AppendOrderedPrefix(out, value);
  out += '\0';
  out += static_cast<char>(kEndOfString);
}

Value ReadOrdered(ByteReader& reader, Type type) {
  if (type == Type::kNumber) return ReadOrderedNumber(reader);
  if (type == Type::kBinary) return Binary{ReadOrderedBytes(reader)};
  return ReadOrderedBytes(reader);
}

void AppendOrderedPrefix(std::string& out, const Value& prefix) {
  const auto* string = prefix.As<std::string>();
  const auto* binary = prefix.As<Binary>();
  CHECK(string != nullptr || binary != nullptr, NameOf(prefix.type()));
  for (const char byte : string != nullptr ? *string : binary->bytes) {
    out += byte;
    if (byte == '\0') out += static_cast<char>(kEscapedZero);
  }
}

void AppendOrderedNumber(std::string& out, const Number& number) {
  if (number.is_zero()) {
    out += static_cast<char>(kZeroNumber);
    return;
  }
  const uint8_t inversion = InversionFor(number.negative());
  out += static_cast<char>(number.negative() ? kNegativeNumber : kPositiveNumber);
  out += static_cast<char>((number.exponent() - Number::kMinExponent) ^ inversion);
  const std::string_view digits = number.digits();
  for (size_t i = 0; i < digits.size(); i += 2) {
    const int pair = (10 * (digits[i] - '0')) + (i + 1 < digits.size() ? digits[i + 1] - '0' : 0);
    const int more = i + 2 < digits.size() ? 1 : 0;
    out += static_cast<char>(((2 * pair) + more) ^ inversion);
  }
}

Number ReadOrderedNumber(ByteReader& reader) {
  const uint8_t sign = reader.Byte();
  if (sign == kZeroNumber) return {};
  const bool negative = sign == kNegativeNumber;
  if (!negative && sign != kPositiveNumber) reader.Fail();
  const uint8_t inversion = InversionFor(negative);
  const int exponent = (reader.Byte() ^ inversion) + Number::kMinExponent;

  std::string digits;
  for (bool more = true; more && reader.ok();) {
    const int byte = reader.Byte() ^ inversion;
    const int pair = byte / 2;
    more = byte % 2 == 1;
    const bool needless_zero = digits.empty() ? pair < 10 : !more && pair == 0;
    if (pair > 99 || needless_zero || digits.size() == Number::kMaxDigits) reader.Fail();
    digits += static_cast<char>('0' + (pair / 10));
    digits += static_cast<char>('0' + (pair % 10));
  }
  return reader.ok() ? *Number::FromDigits(negative, digits, exponent) : Number();
}

}  // namespace roundel::item
