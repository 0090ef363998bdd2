// The methods of Field that read attribute values, which are most of what a request holds. They
// work on the JSON itself, as no message names a place inside a value.
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <set>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/placeholders.h"
#include "item/validate.h"
#include "router/dynamodb/dom.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/reader.h"

namespace roundel::router::dynamodb {
namespace {

constexpr std::string_view kValueType = "AttributeValue";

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

// AWS's newer layer sorts a set's members as it reads them, and stops at the one that repeats.
template <typename Member>
std::string QuoteAsFarAsSorted(std::vector<Member> members) {
  constexpr bool kBinary = std::is_same_v<Member, item::Binary>;
  std::set<Member> seen;
  const auto repeats = [&seen](const Member& member) { return !seen.insert(member).second; };
  std::ranges::sort(members.begin(), std::ranges::find_if(members, repeats));
  const auto quote = [](std::string* text, const Member& member) {
    if constexpr (kBinary) {
      *text += '"' + item::Base64(member.bytes) + '"';
    } else {
      *text += '"' + member + '"';
    }
  };
  return fmt::format("[{}]{}", item::Excerpt(absl::StrJoin(members, kBinary ? "," : ", ", quote)),
                     kBinary ? "of type BS" : "");
}

std::string NameTooLarge() {
  return fmt::format("Attribute name is too large, must be less than {} bytes",
                     item::kMaxAttributeNameBytes + 1);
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
      if (was_sound && name.size() > item::kMaxAttributeNameBytes) {
        Refuse(Invalid("{}", NameTooLarge()), Fault::kLongName);
      }
      item::Value value = Read(content, level);
      if (dom_.IsMalformed()) break;
      if (level == 1 || refusal_.ok()) attributes.push_back({std::string(name), std::move(value)});
      if (level == 1 && was_sound && !refusal_.ok()) refused_attribute_ = name;
    }
    return item::Map(std::move(attributes));
  }

  // The first refusal, for each thing that may have been read.
  absl::Status RefusalOfItem() const {
    return CountsAsConstraint() ? AsBrokenConstraint(MessageOf(refusal_)) : refusal_;
  }
  absl::Status RefusalOfPlaceholders() const {
    const bool named = dom_.wording() == Wording::kOlder || fault_ == Fault::kOther;
    if (refusal_.ok() || CountsAsConstraint() || !named) return RefusalOfItem();
    return item::InvalidPlaceholderValue(refused_attribute_, refusal_);
  }
  absl::Status RefusalOfStartKey() const {
    // AWS finds the other faults before it knows what the value is for.
    if (refusal_.ok() || fault_ != Fault::kOther) return refusal_;
    return Invalid("The provided starting key is invalid: {}", MessageOf(refusal_));
  }

 private:
  enum class Fault : uint8_t { kOther, kBadNumber, kBadSet, kLongName };

  bool CountsAsConstraint() const {
    if (dom_.wording() == Wording::kNewerWrite) return !refusal_.ok();
    return dom_.wording() == Wording::kItemToPut &&
           (fault_ == Fault::kBadNumber || fault_ == Fault::kLongName);
  }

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
        return ReadSet(content, "An string set may not have a null string as a member",
                       &ValueReader::ReadString);
      case item::Type::kNumberSet:
        return ReadSet(content, "A number set may not have a null as a member",
                       &ValueReader::ReadNumber);
      case item::Type::kBinarySet:
        return ReadSet(content, "A binary set may not have a null as a member",
                       &ValueReader::ReadBinary);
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
    const bool older = dom_.wording() == Wording::kOlder;
    Refuse(older ? InOlderWords(text, number.status()) : number.status(), Fault::kBadNumber);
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
  item::Value ReadSet(Dom::Element element, std::string_view null_member,
                      Member (ValueReader::*read)(Dom::Element)) {
    const auto read_member = [&](Dom::Element member) {
      if (!member.is_null()) return (this->*read)(member);
      if (refusal_.ok()) Refuse(item::InvalidParameter(null_member));
      return Member();
    };
    std::vector<Member> members = ReadAll<Member>(element, read_member);
    if (!refusal_.ok()) return {};
    const bool empty = members.empty();
    auto set = item::Set<Member>::Of(std::move(members));
    if (set.ok()) return *std::move(set);
    if (empty) return Refuse(set.status(), Fault::kBadSet);

    absl::Status repeated = set.status();
    const Wording wording = dom_.wording();
    if constexpr (std::is_same_v<Member, item::Number>) {
      if (wording == Wording::kOlder) repeated = Invalid("Input collection contains duplicates");
    } else if (wording == Wording::kNewerRead || wording == Wording::kNewerWrite) {
      repeated = item::InvalidParameter(
          fmt::format("Input collection {} contains duplicates.",
                      QuoteAsFarAsSorted(ReadAll<Member>(element, read_member))));
    }
    return Refuse(repeated, Fault::kBadSet);
  }

  item::Value Refuse(const absl::Status& status, Fault fault = Fault::kOther) {
    if (refusal_.ok()) fault_ = fault;
    refusal_.Update(status);
    return {};
  }

  Dom dom_;
  absl::Status refusal_;
  Fault fault_ = Fault::kOther;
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
  refusal.Update(reader.RefusalOfItem());
  return value;
}

item::Item Field::Item() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Item item = reader.ReadMap(Dom::ElementOf(*this), 1);
  Refuse(reader.RefusalOfItem());
  return item;
}

item::Map Field::PlaceholderValues() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Map values = reader.ReadMap(Dom::ElementOf(*this), 1);
  if (absl::Status refusal = reader.RefusalOfPlaceholders(); !refusal.ok()) {
    Refuse(item::Placeholders::Create({}, values).status());  // A bad key comes first.
    Refuse(std::move(refusal));
  }
  return values;
}

item::Item Field::StartKey() const {
  if (!present_) return {};
  ValueReader reader(*this);
  item::Item key = reader.ReadMap(Dom::ElementOf(*this), 1);
  Refuse(reader.RefusalOfStartKey());
  return key;
}

void Field::CheckNameSize(std::string_view name, std::string_view placeholder) const {
  if (name.size() <= item::kMaxAttributeNameBytes) return;
  std::string message = NameTooLarge();
  if (!placeholder.empty()) message += " for key " + item::Excerpt(placeholder);
  if (reader_->wording_ == Wording::kNewerWrite) {
    Refuse(AsBrokenConstraint(message));
  } else if (reader_->wording_ == Wording::kOlder && !placeholder.empty()) {
    Refuse(Invalid("ExpressionAttributeNames contains invalid value: {}", message));
  } else {
    Refuse(Invalid("{}", message));
  }
}

}  // namespace roundel::router::dynamodb
