#include "item/value.h"

#include <algorithm>
#include <array>
#include <functional>
#include <iterator>

#include "base/status.h"
#include "item/messages.h"

namespace roundel::item {
namespace {

constexpr std::array<std::string_view, 10> kTypeNames = {"NULL", "BOOL", "S",  "N", "B",
                                                         "SS",   "NS",   "BS", "L", "M"};

// The odd grammar and spacing of these messages are AWS's.
absl::Status SetError(const std::vector<std::string>& members) {
  if (members.empty()) return InvalidParameter("An string set  may not be empty");
  std::string list;
  for (const std::string& member : members) list += ", " + member;
  return InvalidParameter(
      fmt::format("Input collection [{}] contains duplicates.", Excerpt(list.substr(2))));
}

absl::Status SetError(const std::vector<Number>& members) {
  if (members.empty()) return InvalidParameter("An number set  may not be empty");
  return InvalidParameter("Input collection contains duplicates.");
}

absl::Status SetError(const std::vector<Binary>& members) {
  if (members.empty()) return InvalidParameter("Binary sets should not be empty");
  std::string list;
  for (const Binary& member : members) list += ", " + Base64(member.bytes);
  return InvalidParameter(
      fmt::format("Input collection [{}]of type BS contains duplicates.", Excerpt(list.substr(2))));
}

template <typename Range, typename Key = std::identity>
bool StrictlyAscends(const Range& range, Key key = {}) {
  return std::ranges::adjacent_find(range, std::greater_equal(), key) == range.end();
}

template <typename Attributes>
auto PlaceOf(Attributes& attributes, std::string_view name) {
  return std::ranges::lower_bound(attributes, name, std::less(), &Attribute::name);
}

struct Sizer {
  // A list or map takes three bytes, and one more for each element.
  static constexpr size_t kContainerBytes = 3;

  size_t operator()(Null /*null*/) const { return 1; }
  size_t operator()(bool /*boolean*/) const { return 1; }
  size_t operator()(const std::string& string) const { return string.size(); }
  size_t operator()(const Number& number) const { return number.Size(); }
  size_t operator()(const Binary& binary) const { return binary.bytes.size(); }
  size_t operator()(const Map& map) const { return kContainerBytes + map.size() + ItemSize(map); }

  size_t operator()(const List& list) const {
    size_t size = kContainerBytes + list.size();
    for (const Value& element : list) size += ValueSize(element);
    return size;
  }

  template <typename Member>
  size_t operator()(const Set<Member>& set) const {
    size_t size = 0;
    for (const Member& member : set.members()) size += (*this)(member);
    return size;
  }
};

}  // namespace

std::string_view NameOf(Type type) { return kTypeNames[static_cast<size_t>(type)]; }

std::optional<Type> TypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<Type>(found - kTypeNames.begin());
}

template <typename Member>
absl::StatusOr<Set<Member>> Set<Member>::Of(std::vector<Member> members) {
  if (members.empty()) return SetError(members);
  Set set;
  if (StrictlyAscends(members)) {
    set.members_ = std::move(members);
    return set;
  }
  set.members_ = members;  // The message lists them as they were given.
  std::ranges::sort(set.members_);
  if (!StrictlyAscends(set.members_)) return SetError(members);
  return set;
}

template <typename Member>
bool Set<Member>::Contains(const Member& member) const {
  return std::ranges::binary_search(members_, member);
}

template <typename Member>
Set<Member> Set<Member>::With(const Set& other) const {
  Set set;
  std::ranges::set_union(members_, other.members_, std::back_inserter(set.members_));
  return set;
}

template <typename Member>
std::optional<Set<Member>> Set<Member>::Without(const Set& other) const {
  Set set;
  std::ranges::set_difference(members_, other.members_, std::back_inserter(set.members_));
  if (set.members_.empty()) return std::nullopt;
  return set;
}

template class Set<std::string>;
template class Set<Number>;
template class Set<Binary>;

Map::Map(std::vector<Attribute> attributes) : attributes_(std::move(attributes)) {
  if (StrictlyAscends(attributes_, &Attribute::name)) return;
  std::ranges::reverse(attributes_);  // Of equal names, unique keeps the first.
  std::ranges::stable_sort(attributes_, {}, &Attribute::name);
  const auto repeats = std::ranges::unique(attributes_, {}, &Attribute::name);
  attributes_.erase(repeats.begin(), repeats.end());
}

Map::Map(std::initializer_list<Attribute> attributes) : Map(std::vector(attributes)) {}

const Value* Map::Find(std::string_view name) const {
  const auto place = PlaceOf(attributes_, name);
  return place != attributes_.end() && place->name == name ? &place->value : nullptr;
}

Value* Map::Find(std::string_view name) {
  return const_cast<Value*>(std::as_const(*this).Find(name));
}

Value& Map::Put(std::string_view name, Value value) {
  if (Value* present = Find(name)) return *present = std::move(value);
  Attribute attribute{std::string(name), std::move(value)};
  return attributes_.insert(PlaceOf(attributes_, name), std::move(attribute))->value;
}

void Map::Erase(std::string_view name) {
  if (Find(name) != nullptr) attributes_.erase(PlaceOf(attributes_, name));
}

bool Map::operator==(const Map& other) const = default;
bool Value::operator==(const Value& other) const = default;

std::partial_ordering Compare(const Value& left, const Value& right) {
  if (left.type() != right.type()) return std::partial_ordering::unordered;
  if (const auto* string = left.As<std::string>()) return *string <=> *right.As<std::string>();
  if (const auto* number = left.As<Number>()) return *number <=> *right.As<Number>();
  if (const auto* binary = left.As<Binary>()) return *binary <=> *right.As<Binary>();
  return std::partial_ordering::unordered;
}

size_t ValueSize(const Value& value) { return std::visit(Sizer(), value.variant()); }

size_t ItemSize(const Item& item) {
  size_t size = 0;
  for (const auto& [name, value] : item) size += name.size() + ValueSize(value);
  return size;
}

}  // namespace roundel::item
