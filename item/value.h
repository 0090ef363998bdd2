// DynamoDB's data model. Throughout item/, a refusal is an InvalidArgument status whose message is
// the text of AWS's ValidationException.
#pragma once

#include <absl/status/statusor.h>

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "item/number.h"

namespace roundel::item {

// In the order of Value::Variant. The numbers are stored.
enum class Type : uint8_t {
  kNull,
  kBool,
  kString,
  kNumber,
  kBinary,
  kStringSet,
  kNumberSet,
  kBinarySet,
  kList,
  kMap,
};

// DynamoDB's names: "S", "N", "BOOL" and so on.
std::string_view NameOf(Type type);
std::optional<Type> TypeNamed(std::string_view name);

struct Null {
  bool operator==(const Null&) const = default;
};

struct Binary {
  std::string bytes;

  auto operator<=>(const Binary&) const = default;
};

// One or more distinct members, in ascending order.
template <typename Member>
class Set {
 public:
  // Takes the members in any order; refuses none at all, and duplicates.
  static absl::StatusOr<Set> Of(std::vector<Member> members);

  const std::vector<Member>& members() const { return members_; }
  bool Contains(const Member& member) const;
  Set With(const Set& other) const;
  // Nothing if no member is left.
  std::optional<Set> Without(const Set& other) const;

  bool operator==(const Set&) const = default;

 private:
  Set() = default;

  std::vector<Member> members_;
};
using StringSet = Set<std::string>;
using NumberSet = Set<Number>;
using BinarySet = Set<Binary>;

class Value;
struct Attribute;

using List = std::vector<Value>;

// Values under distinct names, in the byte order of the names.
class Map {
 public:
  Map();
  // These take the attributes in any order. Of two with one name, the later stays.
  explicit Map(std::vector<Attribute> attributes);
  Map(std::initializer_list<Attribute> attributes);

  // Defaulted below, where Attribute is complete.
  Map(const Map& other);
  Map(Map&& other) noexcept;
  Map& operator=(const Map& other);
  Map& operator=(Map&& other) noexcept;
  ~Map();

  // Null if absent. The pointer lasts until the next Put or Erase.
  const Value* Find(std::string_view name) const;
  Value* Find(std::string_view name);
  // Adds or replaces, in time linear in size(): build a large map with the constructor.
  Value& Put(std::string_view name, Value value);
  void Erase(std::string_view name);

  const Attribute* begin() const;
  const Attribute* end() const;
  size_t size() const;
  bool empty() const;

  bool operator==(const Map& other) const;

 private:
  std::vector<Attribute> attributes_;
};

using Item = Map;

// A value of any of the ten types. Values of different types are unequal.
class Value {
 public:
  using Variant = std::variant<Null, bool, std::string, Number, Binary, StringSet, NumberSet,
                               BinarySet, List, Map>;

  Value() = default;  // Null.
  // Implicit, so that an item reads `Item{{"name", "Ada"}, {"age", Number(36)}}`.
  // NOLINTBEGIN(google-explicit-constructor)
  Value(Null /*null*/) {}
  template <std::same_as<bool> Bool>  // No pointer or integer becomes a boolean by accident.
  Value(Bool boolean) : variant_(boolean) {}
  Value(const char* string) : variant_(std::string(string)) {}
  Value(std::string string) : variant_(std::move(string)) {}
  Value(Number number) : variant_(std::move(number)) {}
  Value(Binary binary) : variant_(std::move(binary)) {}
  template <typename Member>
  Value(Set<Member> set) : variant_(std::move(set)) {}
  Value(List list) : variant_(std::move(list)) {}
  Value(Map map) : variant_(std::move(map)) {}
  // NOLINTEND(google-explicit-constructor)

  Type type() const { return static_cast<Type>(variant_.index()); }

  // The content, or null if it is of another type: `if (const auto* n = value.As<Number>())`.
  template <typename Content>
  const Content* As() const {
    return std::get_if<Content>(&variant_);
  }
  template <typename Content>
  Content* As() {
    return std::get_if<Content>(&variant_);
  }
  // For std::visit.
  const Variant& variant() const { return variant_; }

  bool operator==(const Value& other) const;

 private:
  Variant variant_;
};

struct Attribute {
  std::string name;
  Value value;

  bool operator==(const Attribute&) const = default;
};

inline Map::Map() = default;
inline Map::Map(const Map& other) = default;
inline Map::Map(Map&& other) noexcept = default;
inline Map& Map::operator=(const Map& other) = default;
inline Map& Map::operator=(Map&& other) noexcept = default;
inline Map::~Map() = default;
inline const Attribute* Map::begin() const { return attributes_.data(); }
inline const Attribute* Map::end() const { return attributes_.data() + attributes_.size(); }
inline size_t Map::size() const { return attributes_.size(); }
inline bool Map::empty() const { return attributes_.empty(); }

// The order of two strings, two numbers or two binaries. Any other pair is unordered.
std::partial_ordering Compare(const Value& left, const Value& right);

// The sizes that limits and capacity are counted in.
size_t ValueSize(const Value& value);
size_t ItemSize(const Item& item);

}  // namespace roundel::item
