#include "item/codec.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "item/limits.h"
#include "item/ordered.h"
#include "item/sequence.h"

namespace roundel::item {
namespace {

// Appends what follows a value's type.
struct ContentWriter {
  void operator()(std::string& /*out*/, Null /*null*/) const {}
  void operator()(std::string& out, bool boolean) const { out += static_cast<char>(boolean); }
  void operator()(std::string& out, const std::string& string) const { AppendSized(out, string); }
  void operator()(std::string& out, const Number& number) const {
    AppendOrderedNumber(out, number);
  }
  void operator()(std::string& out, const Binary& binary) const { AppendSized(out, binary.bytes); }
  void operator()(std::string& out, const Map& map) const { AppendItem(out, map); }
  void operator()(std::string& out, const List& list) const {
    AppendSequence(out, list, AppendValue);
  }
  template <typename Member>
  void operator()(std::string& out, const Set<Member>& set) const {
    AppendSequence(out, set.members(), *this);
  }
};

bool ReadBool(ByteReader& reader) {
  const uint8_t byte = reader.Byte();
  if (byte > 1) reader.Fail();
  return byte == 1;
}

std::string ReadString(ByteReader& reader) { return std::string(reader.Sized()); }
Binary ReadBinary(ByteReader& reader) { return {ReadString(reader)}; }

template <typename Member>
Value ReadSet(ByteReader& reader, Member (*read_member)(ByteReader&)) {
  std::vector<Member> members = ReadSequence(reader, read_member);
  if (members.empty() ||
      std::ranges::adjacent_find(members, std::greater_equal()) != members.end()) {
    reader.Fail();
    return {};
  }
  return *Set<Member>::Of(std::move(members));
}

Value ReadAtLevel(ByteReader& reader, size_t level);

Map ReadEntries(ByteReader& reader, size_t level) {
  std::vector<Attribute> attributes = ReadSequence(reader, [level](ByteReader& from) {
    return Attribute{ReadString(from), ReadAtLevel(from, level)};
  });
  if (std::ranges::adjacent_find(attributes, std::greater_equal(), &Attribute::name) !=
      attributes.end()) {
    reader.Fail();
  }
  return Map(std::move(attributes));
}

Value ReadAtLevel(ByteReader& reader, size_t level) {
  if (level > kMaxNesting) reader.Fail();
  switch (static_cast<Type>(reader.Byte())) {
    case Type::kNull:
      return {};
    case Type::kBool:
      return ReadBool(reader);
    case Type::kString:
      return ReadString(reader);
    case Type::kNumber:
      return ReadOrderedNumber(reader);
    case Type::kBinary:
      return ReadBinary(reader);
    case Type::kStringSet:
      return ReadSet(reader, ReadString);
    case Type::kNumberSet:
      return ReadSet(reader, ReadOrderedNumber);
    case Type::kBinarySet:
      return ReadSet(reader, ReadBinary);
    case Type::kList:
      return ReadSequence(reader,
                          [level](ByteReader& from) { return ReadAtLevel(from, level + 1); });
    case Type::kMap:
      return ReadEntries(reader, level + 1);
  }
  reader.Fail();
  return {};
}

}  // namespace

std::string EncodeItem(const Item& item) {
  std::string out;
  AppendItem(out, item);
  return out;
}

absl::StatusOr<Item> DecodeItem(std::string_view bytes) {
  return ReadWhole(bytes, "item", ReadItem);
}

void AppendItem(std::string& out, const Item& item) {
  AppendSequence(out, item, [](std::string& to, const Attribute& attribute) {
    AppendSized(to, attribute.name);
    AppendValue(to, attribute.value);
  });
}

void AppendValue(std::string& out, const Value& value) {
  out += static_cast<char>(value.type());
  std::visit([&out](const auto& content) { ContentWriter()(out, content); }, value.variant());
}

Item ReadItem(ByteReader& reader) { return ReadEntries(reader, 1); }

Value ReadValue(ByteReader& reader) { return ReadAtLevel(reader, 1); }

}  // namespace roundel::item
