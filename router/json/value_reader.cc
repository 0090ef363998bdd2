// The methods of Field that read attribute values, which are most of what a request holds. They
// work on the JSON itself, as no message names a place inside a value.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/placeholders.h"
#include "item/validate.h"
#include "router/json/dom.h"
#include "router/json/reader.h"

namespace roundel::router::json {
namespace {

constexpr std::string_view kValueType = "AttributeValue";
constexpr auto kBareCauses =
    std::to_array<std::string_view>({"duplicates", "number", "Number", "numeric"});

// What cannot be read comes out as a null.
class ValueReader {
 public:
  explicit ValueReader(const Field& field) : dom_(Dom::Of(field)) {}

  item::Value Read(Dom::Element element, size_t level, bool nested = true) {
    if (level > item::kMaxNesting) return Refuse(item::NestingError());
    item::Value value;
    size_t types = 0;
    if (!element.is_null()) {
      const auto members = dom_.Structure(element, kValueType, nested);
      if (!members) return value;
      for (const auto [name, content] : *members) {
        const std::optional<item::Type> type = item::TypeNamed(name);
        if (!type || content.is_null()) continue;
        value = ReadContent(*type, content, level);
        ++types;
      }
    }
    if (types != 1 && refusal_.ok()) {
      refusal_ =
          Invalid("Supplied AttributeValue {}, must contain exactly one of the supported datatypes",
                  types == 0 ? "is empty" : "has more than one datatypes set");
    }
    return value;
  }

  item::Map ReadMap(Dom::Element element, size_t level) {
    const auto entries = dom_.Map(element, kValueType);
    if (!entries) return {};
    std::vector<item::Attribute> attributes;
    attributes.reserve(entries->size());
    for (const auto [name, value] : *entries) {
      const bool was_sound = refusal_.ok();
      attributes.push_back({std::string(name), Read(value, level)});
      if (level == 1 && was_sound && !refusal_.ok()) refused_attribute_ = name;
    }
    return item::Map(std::move(attributes));
  }

  // The first, and the attribute that it is about.
  const absl::Status& refusal() const { return refusal_; }
  std::string_view refused_attribute() const { return refused_attribute_; }

 private:
  item::Value ReadContent(item::Type type, Dom::Element content, size_t level) {
    switch (type) {
      case item::Type::kString:
        return ReadString(content);
      case item::Type::kNumber:
        return ReadNumber(content);
      case item::Type::kBinary:
        return ReadBinary(content);
      case item::Type::kBool:
        return dom_.Boolean(content).value_or(false);
      case item::Type::kNull:
        if (dom_.Boolean(content).value_or(true) || !refusal_.ok()) return {};
        return Refuse(
            item::InvalidParameter("Null attribute value types must have the value of true"));
      case item::Type::kStringSet:
        return ReadSet(content, &ValueReader::ReadString);
      case item::Type::kNumberSet:
        return ReadSet(content, &ValueReader::ReadNumber);
      case item::Type::kBinarySet:
        return ReadSet(content, &ValueReader::ReadBinary);
      case item::Type::kList:
        return ReadAll<item::Value>(content, [&](Dom::Element e) { return Read(e, level + 1); });
      case item::Type::kMap:
        return ReadMap(content, level + 1);
    }
    return {};
  }

  std::string ReadString(Dom::Element element) {
    return std::string(dom_.String(element).value_or(""));
  }

  item::Binary ReadBinary(Dom::Element element) { return {dom_.Bytes(element).value_or("")}; }

  item::Number ReadNumber(Dom::Element element) {
    absl::StatusOr<item::Number> number = item::Number::Parse(dom_.String(element).value_or("0"));
    refusal_.Update(number.status());
    return std::move(number).value_or(item::Number());
  }

  template <typename Member, typename ReadMember>
  std::vector<Member> ReadAll(Dom::Element element, ReadMember read) {
    std::vector<Member> members;
    const auto list = dom_.List(element);
    if (!list) return members;
    members.reserve(list->size());
    for (const Dom::Element member : *list) members.push_back(read(member));
    return members;
  }

  template <typename Member>
  item::Value ReadSet(Dom::Element element, Member (ValueReader::*read)(Dom::Element)) {
    auto set = item::Set<Member>::Of(
        ReadAll<Member>(element, [&](Dom::Element member) { return (this->*read)(member); }));
    if (!set.ok()) return Refuse(set.status());
    return *std::move(set);
  }

  item::Value Refuse(const absl::Status& status) {
    refusal_.Update(status);
    return {};
  }

  Dom dom_;
  absl::Status refusal_;
  std::string_view refused_attribute_;
};

}  // namespace

item::Value Field::Value() const {
  absl::Status refusal;
  item::Value value = Value(refusal);
  Refuse(std::move(refusal));
  return value;
}

item::Value Field::Value(absl::Status& refusal) const {
  if (!present_) return {};
  ValueReader reader(*this);
  const bool nested = reader_->steps_[step_].kind != Reader::Step::Kind::kMember;
  item::Value value = reader.Read(Dom::ElementOf(*this), 1, nested);
  refusal.Update(reader.refusal());
  return value;
}

item::Item Field::Item() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Item item = reader.ReadMap(Dom::ElementOf(*this), 1);
  Refuse(reader.refusal());
  return item;
}

item::Map Field::PlaceholderValues() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Map values = reader.ReadMap(Dom::ElementOf(*this), 1);
  if (!reader.refusal().ok()) {
    Refuse(item::Placeholders::Create({}, values).status());  // A bad key comes first.
    Refuse(item::InvalidPlaceholderValue(reader.refused_attribute(), reader.refusal()));
  }
  return values;
}

item::Item Field::StartKey() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Item key = reader.ReadMap(Dom::ElementOf(*this), 1);
  if (reader.refusal().ok()) return key;
  const std::string_view cause = MessageOf(reader.refusal());
  // AWS finds fault with numbers and duplicates before it knows what they are for.
  const bool bare = std::ranges::any_of(kBareCauses, [cause](std::string_view word) {
    return cause.find(word) != std::string_view::npos;
  });
  Refuse(bare ? reader.refusal() : Invalid("The provided starting key is invalid: {}", cause));
  return key;
}

}  // namespace roundel::router::json
