#include "item/encoded.h"

#include <algorithm>
#include <cstdlib>

#include "base/check.h"
#include "item/codec.h"

namespace roundel::item {
namespace {

struct TextMeasure {
  static constexpr size_t kValueBytes = 10;
  static constexpr size_t kEscapeBytes = 5;

  void BeginMap() {}
  void EndMap() {}
  void BeginEntry(std::string_view name) { String(name); }
  void EndEntry() {}
  void BeginValue(Type /*type*/) { bytes += kValueBytes; }
  void EndValue(Type /*type*/) {}
  void BeginElement() {}
  void EndElement() {}
  void Bool(bool /*truth*/) { bytes += 5; }
  void String(std::string_view text) {
    const auto is_control = [](char byte) { return static_cast<uint8_t>(byte) < ' '; };
    bytes += text.size() + 3 + kEscapeBytes * std::ranges::count_if(text, is_control);
  }
  void Bytes(std::string_view binary) { bytes += binary.size() * 4 / 3 + 6; }
  void Number(const item::Number& number) {
    bytes += number.digits().size() + std::abs(number.exponent()) + 3;
  }

  size_t bytes = 0;
};

}  // namespace

EncodedItem::EncodedItem(const Item& item) : bytes_(EncodeItem(item)) {}

Item EncodedItem::Decode() const {
  absl::StatusOr<Item> item = DecodeItem(bytes_);
  CHECK(item.ok(), "an encoded item is malformed");
  return *std::move(item);
}

size_t EncodedItem::TextBytes() const {
  TextMeasure measure;
  Walk(measure);
  return measure.bytes;
}

}  // namespace roundel::item
