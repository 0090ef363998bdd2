// Items in their binary form (item/codec.h). As a tree, an item can take fifty times the memory.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.h"
#include "item/limits.h"
#include "item/ordered.h"
#include "item/value.h"

namespace roundel::item {

// It must be well formed, as it is if it has come from a node.
class EncodedItem {
 public:
  explicit EncodedItem(std::string bytes) : bytes_(std::move(bytes)) {}
  explicit EncodedItem(const Item& item);

  std::string_view bytes() const { return bytes_; }
  // Whether it has no attributes.
  bool empty() const { return bytes_.size() <= 1; }
  Item Decode() const;
  // About how long it is as DynamoDB's JSON, in which a number of three bytes can take 130.
  size_t TextBytes() const;

  // Tells `visitor` of all that is in it, in order:
  //   BeginMap(), EndMap(), BeginEntry(name), EndEntry()    around the item too
  //   BeginValue(type), EndValue(type)                      around all that follows, and any map
  //   Bool(truth), String(text), Bytes(bytes), Number(number)    once, or for each of a set
  //   BeginElement(), EndElement()                          around each value of a list
  template <typename Visitor>
  void Walk(Visitor& visitor) const {
    ByteReader reader(bytes_);
    WalkMap(reader, visitor, 1);
  }

  bool operator==(const EncodedItem&) const = default;

 private:
  template <typename Visitor>
  static void WalkMap(ByteReader& reader, Visitor& visitor, size_t level) {
    visitor.BeginMap();
    for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) {
      visitor.BeginEntry(reader.Sized());
      WalkValue(reader, visitor, level);
      visitor.EndEntry();
    }
    visitor.EndMap();
  }

  template <typename Visitor>
  static void WalkValue(ByteReader& reader, Visitor& visitor, size_t level) {
    if (level > kMaxNesting) reader.Fail();
    const auto type = static_cast<Type>(reader.Byte());
    const bool counted = type >= Type::kStringSet && type <= Type::kList;
    visitor.BeginValue(type);
    for (uint64_t left = counted ? reader.Varint() : 1; left > 0 && reader.ok(); --left) {
      if (type == Type::kBool) {
        visitor.Bool(reader.Byte() != 0);
      } else if (type == Type::kString || type == Type::kStringSet) {
        visitor.String(reader.Sized());
      } else if (type == Type::kBinary || type == Type::kBinarySet) {
        visitor.Bytes(reader.Sized());
      } else if (type == Type::kNumber || type == Type::kNumberSet) {
        visitor.Number(ReadOrderedNumber(reader));
      } else if (type == Type::kMap) {
        WalkMap(reader, visitor, level + 1);
      } else if (type == Type::kList) {
        visitor.BeginElement();
        WalkValue(reader, visitor, level + 1);
        visitor.EndElement();
      }
    }
    visitor.EndValue(type);
  }

  std::string bytes_;
};

}  // namespace roundel::item
