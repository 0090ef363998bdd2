// Reads a request's JSON by the types of DynamoDB's service model.
//
// Reading never fails on the spot. A faulty field reads as absent and the fault is noted, so that
// the one reported in the end is the one that AWS would report: the first field of a wrong type,
// else all the broken constraints together, else the first refusal. As on AWS, null means absent,
// and members that the model does not know are ignored.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "item/value.h"

namespace roundel::router::dynamodb {

class Reader;

// One of an enumeration's names, and what it stands for.
template <typename T>
struct Choice {
  std::string_view name;
  T value;
};

// AWS checks requests in an older layer for some operations and in newer ones for the rest, and
// they word the same fault differently.
enum class Wording : uint8_t {
  kOlder,
  // GetItem, BatchGetItem and Query. A bad number, a bad set and a long name in a value do not name
  // their placeholder.
  kNewerRead,
  // PutItem, UpdateItem and DeleteItem. Any fault of a value counts as a broken constraint.
  kNewerWrite,
  // PutItem's item, where only a bad number and a long name do. See docs/compatibility.md.
  kItemToPut,
  // DynamoDB Streams, whose broken constraints do not quote the value.
  kStreams,
};

// How a name is measured, and which of its faults are reported.
enum class NameCheck : uint8_t {
  // In UTF-16 code units. The length, and then the pattern.
  kUnits,
  // In characters. The pattern, and then the length.
  kCharacters,
  // In characters. The length, or else the pattern.
  kOneFault,
};

// How a broken constraint quotes its field.
enum class Notation : uint8_t { kJava, kJson };

// A place in the request, which may hold nothing. It and its views last as long as its Reader.
//
//   input["Limit"].Required().Range(1, 100).Integer()
class Field {
 public:
  // A member of a structure. Any member of an absent field is absent, and is never required.
  Field operator[](std::string_view member) const;
  explicit operator bool() const { return present_; }

  // Constraints. All but Required pass if the field is absent.
  Field Required() const;
  // For the top of a SearchVectors, which AWS parses apart: a member that is null or missing is the
  // only fault reported. Each is given with that parser's name for its type.
  void RequireStrictly(
      std::initializer_list<std::pair<std::string_view, std::string_view>> members) const;
  // Of a string, a list or a map.
  Field Length(size_t least, size_t most = std::numeric_limits<size_t>::max()) const;
  Field Range(int64_t least, int64_t most = std::numeric_limits<int64_t>::max()) const;
  // Notes a constraint of the caller's own. `must` continues "Member must ".
  void Break(std::string_view must) const;
  // As Break, for a `rule` that is a whole sentence, such as one about a map's keys.
  void BreakRule(std::string_view rule, Notation notation = Notation::kJava) const;
  // If any constraint is broken by now, later ones go unreported.
  void StopIfBroken() const;

  std::optional<std::string_view> String() const;
  std::optional<std::string> OwnedString() const;
  std::optional<int64_t> Integer() const;
  std::optional<double> Double() const;
  std::optional<bool> Boolean() const;
  // Decoded from base64.
  std::optional<std::string> Bytes() const;
  // These two give nothing if the field is absent. Each element is required. `type` is the model's
  // name for the map's values, or Java's if it has a dot, for AWS's message about a wrong type.
  std::vector<Field> List() const;
  std::vector<std::pair<std::string_view, Field>> Entries(std::string_view type) const;

  // The index of the string in `names`, which are in the order of AWS's message.
  std::optional<size_t> OneOf(std::span<const std::string_view> names) const;
  template <typename T, size_t kSize>
  std::optional<T> Enum(const std::array<Choice<T>, kSize>& choices) const {
    if (!present_) return std::nullopt;
    std::array<std::string_view, kSize> names;
    for (size_t i = 0; i < kSize; ++i) names[i] = choices[i].name;
    const std::optional<size_t> index = OneOf(names);
    return index ? std::optional<T>(choices[*index].value) : std::nullopt;
  }

  // The name of a table, given as such or as its ARN; empty if absent. Checks its constraints.
  std::string TableName(NameCheck check = NameCheck::kUnits) const;
  // Checks its constraints.
  std::optional<std::string> IndexName() const;

  // For all that is read from here on. It is kOlder at first.
  void UseWording(Wording wording) const;
  // An AttributeValue, and a map of them. A value that cannot exist, such as an empty set, is a
  // refusal.
  item::Value Value() const;
  item::Item Item() const;
  // As Value, but a refusal goes to `refusal`, if that is still OK, and not to the request.
  item::Value Value(absl::Status& refusal) const;
  // As Item, but a refusal names the placeholder.
  item::Map PlaceholderValues() const;
  // As Item, but most refusals name the starting key.
  item::Item StartKey() const;
  // Refuses the request if no attribute can have so long a name. The names in values need no call.
  void CheckNameSize(std::string_view name, std::string_view placeholder = {}) const;

  // Refuses the request as "not supported" if this field is present.
  void Unsupported() const;
  // Notes any other fault of the request, unless `status` is OK.
  void Refuse(absl::Status status) const;
  // As Refuse, for a fault that comes before the one that was noted.
  void RefuseInstead(absl::Status status) const;
  bool IsRefused() const;
  // As constraints name it: "keySchema.1.member.keyType".
  std::string path() const;

 private:
  friend class Reader;
  friend struct Dom;

  // A simdjson::dom::element, whose header is slow to compile.
  using Element = std::array<uint64_t, 2>;

  Field(Reader& reader, size_t step) : reader_(&reader), step_(step) {}

  Reader* reader_;
  size_t step_;
  Element element_{};
  bool present_ = false;
  bool parent_present_ = true;
};

// What follows "table/" in a table's ARN, or else all of `name_or_arn`.
std::string_view TableNameIn(std::string_view name_or_arn);

// One request's JSON and its faults. A thread has one parser, and so one Reader at a time.
class Reader {
 public:
  explicit Reader(std::string_view body);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  // Absent if the body is not a JSON object.
  const Field& root() const { return root_; }
  absl::Status status() const;

 private:
  friend class Field;
  friend struct Dom;

  // How a field is reached from its parent. Paths are spelled out only for messages.
  struct Step {
    enum class Kind : uint8_t { kMember, kElement, kEntry };

    size_t parent = 0;
    Kind kind = Kind::kMember;
    std::string_view name;
    size_t position = 0;
    // Of an entry's value.
    std::string_view type;
  };

  std::string_view body_;
  absl::InlinedVector<Step, 32> steps_;
  Field root_;
  absl::Status malformed_;
  std::vector<std::string> broken_;
  bool stopped_ = false;
  absl::Status refusal_;
  Wording wording_ = Wording::kOlder;
};

}  // namespace roundel::router::dynamodb
