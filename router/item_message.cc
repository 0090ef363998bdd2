#include "router/item_message.h"

#include <absl/container/inlined_vector.h>
#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace roundel::router {
namespace {

void FillValue(item::Value& value, v1::Value& out) {
  switch (value.type()) {
    case item::Type::kNull:
      out.set_null(true);
      break;
    case item::Type::kBool:
      out.set_boolean(*value.As<bool>());
      break;
    case item::Type::kString:
      out.set_s(std::move(*value.As<std::string>()));
      break;
    case item::Type::kNumber:
      out.set_n(value.As<item::Number>()->ToString());
      break;
    case item::Type::kBinary:
      out.set_b(std::move(value.As<item::Binary>()->bytes));
      break;
    case item::Type::kStringSet:
      for (const std::string& member : value.As<item::StringSet>()->members()) {
        out.mutable_ss()->add_values(member);
      }
      break;
    case item::Type::kNumberSet:
      for (const item::Number& member : value.As<item::NumberSet>()->members()) {
        out.mutable_ns()->add_values(member.ToString());
      }
      break;
    case item::Type::kBinarySet:
      for (const item::Binary& member : value.As<item::BinarySet>()->members()) {
        out.mutable_bs()->add_values(member.bytes);
      }
      break;
    case item::Type::kList: {
      v1::List& list = *out.mutable_l();
      for (item::Value& element : *value.As<item::List>()) FillValue(element, *list.add_values());
      break;
    }
    case item::Type::kMap:
      Fill(std::move(*value.As<item::Map>()), *out.mutable_m());
      break;
  }
}

// For EncodedItem::Walk. It writes the fields of a v1::Item as protobuf would, since as messages an
// item takes even more memory than as a tree.
class ItemWriter {
 public:
  explicit ItemWriter(google::protobuf::UnknownFieldSet& fields) : fields_(fields) {}

  void BeginMap() { ++depth_; }
  void EndMap() { --depth_; }
  void BeginEntry(std::string_view name) {
    if (depth_ > 1) Open(v1::Item::kAttributesFieldNumber);
    Put(kEntryKeyField, name);
    Open(kEntryValueField);
  }
  void EndEntry() {
    Close();
    if (depth_ > 1) {
      Close();
    } else {
      fields_.AddLengthDelimited(v1::Item::kAttributesFieldNumber, std::exchange(out_, {}));
    }
  }
  void BeginValue(item::Type type) {
    static constexpr std::array kFields{
        v1::Value::kNull, v1::Value::kBoolean, v1::Value::kS,  v1::Value::kN, v1::Value::kB,
        v1::Value::kSs,   v1::Value::kNs,      v1::Value::kBs, v1::Value::kL, v1::Value::kM};
    field_ = kFields.at(static_cast<size_t>(type));
    if (type == item::Type::kNull) Bool(true);
    if (type >= item::Type::kStringSet) Open(std::exchange(field_, kMemberField));
  }
  void EndValue(item::Type type) {
    if (type >= item::Type::kStringSet) Close();
  }
  void BeginElement() { Open(kMemberField); }
  void EndElement() { Close(); }
  void Bool(bool truth) { out_ += {static_cast<char>(field_ << 3), static_cast<char>(truth)}; }
  void String(std::string_view text) { Put(field_, text); }
  void Bytes(std::string_view bytes) { Put(field_, bytes); }
  void Number(const item::Number& number) { Put(field_, number.ToString()); }

 private:
  static constexpr int kEntryKeyField = 1;
  static constexpr int kEntryValueField = 2;
  // Of a list or a set.
  static constexpr int kMemberField = 1;

  static char SizedTag(int field) { return static_cast<char>(field << 3 | 2); }

  void Put(int field, std::string_view bytes) {
    out_ += SizedTag(field);
    AppendSized(out_, bytes);
  }
  // Most lengths take one byte. Close makes room for one that takes more.
  void Open(int field) {
    out_ += {SizedTag(field), '\0'};
    starts_.push_back(out_.size());
  }
  void Close() {
    const size_t start = starts_.back();
    starts_.pop_back();
    std::string length;
    AppendVarint(length, out_.size() - start);
    out_.replace(start - 1, 1, length);
  }

  google::protobuf::UnknownFieldSet& fields_;
  std::string out_;
  // Where the open messages begin.
  absl::InlinedVector<size_t, 8> starts_;
  size_t depth_ = 0;
  int field_ = 0;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): its values are moved out.
void Fill(item::Item item, v1::Item& out) {
  auto& attributes = *out.mutable_attributes();
  for (const item::Attribute& attribute : item) {
    // A Map hands out its attributes as const only to keep their names in order.
    FillValue(const_cast<item::Value&>(attribute.value), attributes[attribute.name]);
  }
}

void Fill(const item::EncodedItem& item, v1::Item& out) {
  ItemWriter writer(*v1::Item::GetReflection()->MutableUnknownFields(&out));
  item.Walk(writer);
}

}  // namespace roundel::router
