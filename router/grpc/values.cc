#include "router/grpc/values.h"

#include <absl/container/inlined_vector.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/placeholders.h"
#include "item/validate.h"

namespace roundel::router::rpc {
namespace {

using Strings = google::protobuf::RepeatedPtrField<std::string>;

absl::StatusOr<item::Value> TakeValue(v1::Value& in, size_t level);

absl::StatusOr<item::Map> TakeMap(v1::Item& in, size_t level) {
  std::vector<item::Attribute> attributes;
  attributes.reserve(in.attributes().size());
  for (auto& [name, message] : *in.mutable_attributes()) {
    ASSIGN_OR_RETURN(item::Value value, TakeValue(message, level));
    attributes.push_back({name, std::move(value)});
  }
  return item::Map(std::move(attributes));
}

absl::StatusOr<item::List> TakeList(v1::List& in, size_t level) {
  item::List list;
  list.reserve(in.values_size());
  for (v1::Value& message : *in.mutable_values()) {
    ASSIGN_OR_RETURN(list.emplace_back(), TakeValue(message, level));
  }
  return list;
}

template <typename Member>
absl::StatusOr<item::Set<Member>> TakeSet(Strings& in) {
  std::vector<Member> members;
  members.reserve(in.size());
  for (std::string& text : in) {
    if constexpr (std::same_as<Member, item::Number>) {
      ASSIGN_OR_RETURN(members.emplace_back(), item::Number::Parse(text));
    } else {
      members.push_back(Member{std::move(text)});
    }
  }
  return item::Set<Member>::Of(std::move(members));
}

absl::StatusOr<item::Value> TakeValue(v1::Value& in, size_t level) {
  if (level > item::kMaxNesting) return item::NestingError();
  switch (in.type_case()) {
    case v1::Value::kS:
      return item::Value(std::move(*in.mutable_s()));
    case v1::Value::kN:
      return item::Number::Parse(in.n());
    case v1::Value::kB:
      return item::Value(item::Binary{std::move(*in.mutable_b())});
    case v1::Value::kBoolean:
      return item::Value(in.boolean());
    case v1::Value::kNull:
      if (in.null()) return item::Value();
      return item::InvalidParameter("Null attribute value types must have the value of true");
    case v1::Value::kSs:
      return TakeSet<std::string>(*in.mutable_ss()->mutable_values());
    case v1::Value::kNs:
      return TakeSet<item::Number>(*in.mutable_ns()->mutable_values());
    case v1::Value::kBs:
      return TakeSet<item::Binary>(*in.mutable_bs()->mutable_values());
    case v1::Value::kL:
      return TakeList(*in.mutable_l(), level + 1);
    case v1::Value::kM:
      return TakeMap(*in.mutable_m(), level + 1);
    case v1::Value::TYPE_NOT_SET:
      break;
  }
  return Invalid(
      "Supplied AttributeValue is empty, must contain exactly one of the supported datatypes");
}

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

absl::StatusOr<item::Value> Take(v1::Value& in) { return TakeValue(in, 1); }

absl::StatusOr<item::Item> Take(v1::Item& in) { return TakeMap(in, 1); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): its values are moved out.
void Fill(item::Item item, v1::Item& out) {
  ValueMessages& attributes = *out.mutable_attributes();
  for (const item::Attribute& attribute : item) {
    // A Map hands out its attributes as const only to keep their names in order.
    FillValue(const_cast<item::Value&>(attribute.value), attributes[attribute.name]);
  }
}

void Fill(const item::EncodedItem& item, v1::Item& out) {
  ItemWriter writer(*v1::Item::GetReflection()->MutableUnknownFields(&out));
  item.Walk(writer);
}

std::optional<std::string> TakeText(std::string* in) {
  if (in->empty()) return std::nullopt;
  return std::move(*in);
}

item::Placeholders::Names TakeNames(NameMessages& in) {
  item::Placeholders::Names names;
  for (auto& [placeholder, name] : in) names.emplace(placeholder, std::move(name));
  return names;
}

absl::StatusOr<Substitutions> TakeSubstitutions(NameMessages& names, ValueMessages& values) {
  std::vector<item::Attribute> taken;
  taken.reserve(values.size());
  for (auto& [placeholder, message] : values) {
    absl::StatusOr<item::Value> value = TakeValue(message, 1);
    if (!value.ok()) return item::InvalidPlaceholderValue(placeholder, value.status());
    taken.push_back({placeholder, *std::move(value)});
  }
  return Substitutions{.names = TakeNames(names), .values = item::Map(std::move(taken))};
}

void Fill(ConsumedCapacity consumed, v1::ConsumedCapacity& out) {
  out.set_table_name(std::move(consumed.table_name));
  out.set_units(consumed.units);
  out.set_bytes(consumed.bytes);
  for (IndexCapacity& index : consumed.indexes) {
    v1::IndexCapacity& part = *out.add_indexes();
    part.set_index_name(std::move(index.index_name));
    part.set_units(index.units);
    part.set_bytes(index.bytes);
    part.set_is_global(index.global);
  }
}

void Fill(ItemCollection collection, v1::ItemCollection& out) {
  out.set_table_name(std::move(collection.table_name));
  Fill(collection.partition_key, *out.mutable_partition_key());
  out.set_size_bytes(collection.bytes);
}

uint32_t Millis(Duration duration) {
  const int64_t millis = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  return static_cast<uint32_t>(std::clamp<int64_t>(millis, 0, UINT32_MAX));
}

absl::Status UnknownEnum(std::string_view field, int value) {
  return Invalid("{} is not a valid {}", value, field);
}

}  // namespace roundel::router::rpc
