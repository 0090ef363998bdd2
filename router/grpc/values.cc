// Translates the messages of value.proto.
#include <algorithm>
#include <chrono>
#include <utility>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/placeholders.h"
#include "item/validate.h"
#include "router/grpc/translate.h"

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

}  // namespace

absl::StatusOr<item::Value> Take(v1::Value& in) { return TakeValue(in, 1); }

absl::StatusOr<item::Item> Take(v1::Item& in) { return TakeMap(in, 1); }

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
    part.set_is_vector(index.vector);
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
