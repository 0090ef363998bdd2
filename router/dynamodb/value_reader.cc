// The methods of Field that read attribute values, which are most of what a request holds. They
// work on the JSON itself, as no message names a place inside a value.
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/placeholders.h"
#include "item/validate.h"
#include "router/dynamodb/dom.h"
#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {
namespace {

constexpr std::string_view kValueType = "AttributeValue";
constexpr auto kBareCauses =
    std::to_array<std::string_view>({"duplicates", "number", "Number", "numeric"});

// Each element of a list or map, and all but one member of a set, takes at least a byte.
constexpr size_t kMaxElements = item::kMaxItemBytes;

// AWS's older layer reads numbers as Java does, with an exponent of 32 bits that may wrap round.
absl::Status InOlderWords(std::string_view number, absl::Status fault) {
  constexpr std::string_view kUnreadable = "The parameter cannot be converted to a numeric value";
  constexpr int64_t kGreatest = std::numeric_limits<int32_t>::max();
  if (number.empty()) return Invalid("{}", kUnreadable);
  const size_t mark = number.find_first_of("eE");
  if (mark == std::string_view::npos) return fault;
  const absl::StatusOr<item::Number> digits = item::Number::Parse(number.substr(0, mark));
  int64_t exponent = 0;
  if (!digits.ok() || !absl::SimpleAtoi(std::string(number.substr(mark + 1)), &exponent)) {
    return fault;
  }
  if (exponent > kGreatest || exponent < -kGreatest) {
    return Invalid("{}: {}", kUnreadable, item::Excerpt(number));
  }
  if (exponent + digits->exponent() < kGreatest) return fault;
  return item::Number::FromDigits(/*negative=*/false, "1", -kGreatest).status();
}

// What cannot be read comes out as a null. After a refusal it reads on, since a member of the wrong
// JSON type would be reported first, but keeps only the outermost names.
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
    std::vector<item::Attribute> attributes;
    if (!entries || !MakeRoom(entries->size(), attributes)) return {};
    for (const auto [name, content] : *entries) {
      const bool was_sound = refusal_.ok();
      item::Value value = Read(content, level);
      if (dom_.IsMalformed()) break;
      if (level == 1 || refusal_.ok()) attributes.push_back({std::string(name), std::move(value)});
      if (level == 1 && was_sound && !refusal_.ok()) refused_attribute_ = name;
    }
    return item::Map(std::move(attributes));
  }

  // The first, and the attribute that it is about.
  const absl::Status& refusal() const { return refusal_; }
  std::string_view refused_attribute() const { return refused_attribute_; }
  bool refusal_names_placeholder() const { return refusal_names_placeholder_; }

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
    const std::string_view text = dom_.String(element).value_or("0");
    if (!refusal_.ok()) return {};
    absl::StatusOr<item::Number> number = item::Number::Parse(text);
    if (number.ok()) return *std::move(number);
    absl::Status fault = number.status();
    if (dom_.wording() == Wording::kOlder) {
      fault = InOlderWords(text, std::move(fault));
    } else if (dom_.wording() == Wording::kNewerWrite) {
      fault = Invalid("1 validation error detected: {}", MessageOf(fault));
    }
    RefuseMember(std::move(fault));
    return {};
  }

  // False if no value can have so many elements.
  template <typename Element>
  bool MakeRoom(size_t count, std::vector<Element>& elements) {
    if (count > kMaxElements) refusal_.Update(item::ItemTooLarge());
    if (refusal_.ok()) elements.reserve(count);
    return count <= kMaxElements;
  }

  template <typename Member, typename ReadMember>
  std::vector<Member> ReadAll(Dom::Element element, ReadMember read) {
    std::vector<Member> members;
    const auto list = dom_.List(element);
    if (!list || !MakeRoom(list->size(), members)) return members;
    for (const Dom::Element content : *list) {
      Member member = read(content);
      if (dom_.IsMalformed()) break;
      if (refusal_.ok()) members.push_back(std::move(member));
    }
    return members;
  }

  template <typename Member>
  item::Value ReadSet(Dom::Element element, Member (ValueReader::*read)(Dom::Element)) {
    std::vector<Member> members =
        ReadAll<Member>(element, [&](Dom::Element member) { return (this->*read)(member); });
    if (!refusal_.ok()) return {};
    const bool empty = members.empty();
    auto set = item::Set<Member>::Of(std::move(members));
    if (set.ok()) return *std::move(set);
    if (empty) return Refuse(set.status());
    const bool terse = std::is_same_v<Member, item::Number> && dom_.wording() == Wording::kOlder;
    RefuseMember(terse ? Invalid("Input collection contains duplicates") : set.status());
    return {};
  }

  // For a bad number or a repeated member, as the first refusal.
  void RefuseMember(absl::Status status) {
    refusal_ = std::move(status);
    refusal_names_placeholder_ = dom_.wording() == Wording::kOlder;
  }

  item::Value Refuse(const absl::Status& status) {
    refusal_.Update(status);
    return {};
  }

  Dom dom_;
  absl::Status refusal_;
  std::string_view refused_attribute_;
  bool refusal_names_placeholder_ = true;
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
    Refuse(reader.refusal_names_placeholder()
               ? item::InvalidPlaceholderValue(reader.refused_attribute(), reader.refusal())
               : reader.refusal());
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

}  // namespace roundel::router::dynamodb
