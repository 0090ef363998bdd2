#include "router/dynamodb/table_keys.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "cluster/table_limits.h"
#include "item/messages.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::dynamodb {
namespace {

using cluster::InvalidParameter;

constexpr size_t kMaxTableKeyElements = 2;
// More than any table can use. It bounds the work of matching names, and the messages.
constexpr size_t kMaxAttributeDefinitions = 256;

std::string ReadAttributeName(const Field& field) {
  return field.Required().Length(1, kMaxKeyNameBytes).OwnedString().value_or("");
}

std::string JoinNames(const auto& all, auto name_of) {
  const auto add = [&](std::string* text, const auto& one) { *text += std::invoke(name_of, one); };
  return fmt::format("[{}]", absl::StrJoin(all, ", ", add));
}

// The constraint's message quotes the list as Java prints DynamoDB's own classes.
absl::Status TooManyElements(const Field& list, const std::vector<KeyElement>& key) {
  const auto add = [](std::string* text, const KeyElement& element) {
    *text += fmt::format("KeySchemaElement(attributeName={}, keyType={})", element.name,
                         element.hash ? "HASH" : "RANGE");
  };
  return Invalid(
      "1 validation error detected: Value '[{}]' at '{}' failed to satisfy constraint: Member must "
      "have length less than or equal to {}",
      absl::StrJoin(key, ", ", add), list.path(), kMaxTableKeyElements);
}

absl::Status CheckKeyOrder(const std::vector<KeyElement>& key, bool global) {
  if (key.size() == 2 && key[0].name == key[1].name) {
    return Invalid(
        "Both the Hash Key and the Range Key element in the KeySchema have the same name");
  }
  if (key.empty() || !key[0].hash) {
    return Invalid("Invalid KeySchema: The first KeySchemaElement is not a HASH key type");
  }
  if (!global && key.size() > 1 && key[1].hash) {
    return Invalid("Invalid KeySchema: The second KeySchemaElement is not a RANGE key type");
  }
  if (!std::ranges::is_partitioned(key, &KeyElement::hash)) {
    return InvalidParameter(
        "All HASH key attributes must precede RANGE key attributes in the KeySchema");
  }
  return absl::OkStatus();
}

// Gives an index that has only its keys.
absl::StatusOr<wire::Index> ResolveKey(const std::vector<KeyElement>& key, bool global,
                                       const AttributeDefinitions& attributes) {
  wire::Index index;
  for (const KeyElement& element : key) {
    const auto found = std::ranges::find(attributes, element.name, &wire::KeyAttribute::name);
    if (found == attributes.end()) {
      return InvalidParameter(
          "Some index key attributes are not defined in AttributeDefinitions. Keys: {}, "
          "AttributeDefinitions: {}",
          JoinNames(key, &KeyElement::name), ListOfNames(attributes));
    }
    *(element.hash ? index.add_partition_key() : index.add_sort_key()) = *found;
  }
  RETURN_IF_ERROR(CheckKeyOrder(key, global));
  return index;
}

// Gives a vector index that has all but its name and its projection.
absl::StatusOr<wire::Index> ResolveSearchSchema(const IndexParameters& given,
                                                const AttributeDefinitions& attributes) {
  wire::Index index;
  wire::Index::Vector& vector = *index.mutable_vector() = *given.vector;
  for (const KeyElement& element : given.key) {
    const auto found = std::ranges::find(attributes, element.name, &wire::KeyAttribute::name);
    if (found == attributes.end()) {
      return InvalidParameter(
          "One element in SearchSchema is not defined in attribute definitions");
    }
    *(element.hash ? index.add_partition_key() : vector.add_filters()) = *found;
  }
  return index;
}

void ReadIndexProjection(const Field& index, IndexParameters& out) {
  static constexpr auto kProjections =
      std::to_array<Choice<wire::Index::Projection>>({{"ALL", wire::Index::ALL},
                                                      {"INCLUDE", wire::Index::INCLUDE},
                                                      {"KEYS_ONLY", wire::Index::KEYS_ONLY}});
  const Field projection = index["Projection"].Required();
  out.projection = projection["ProjectionType"].Enum(kProjections);
  for (const Field& name : projection["NonKeyAttributes"].Length(1, kMaxNonKeyAttributes).List()) {
    out.non_key_attributes.push_back(name.Length(1, kMaxKeyNameBytes).OwnedString().value_or(""));
  }
}

}  // namespace

AttributeDefinitions ReadAttributeDefinitions(const Field& list) {
  using Key = wire::KeyAttribute;
  static constexpr auto kTypes = std::to_array<Choice<Key::Type>>(
      {{"B", Key::BINARY}, {"N", Key::NUMBER}, {"S", Key::STRING}});
  AttributeDefinitions attributes;
  for (const Field& attribute : list.Length(0, kMaxAttributeDefinitions).List()) {
    if (attributes.size() == kMaxAttributeDefinitions) break;
    Key& defined = attributes.emplace_back();
    defined.set_type(attribute["AttributeType"].Required().Enum(kTypes).value_or(Key::STRING));
    defined.set_name(ReadAttributeName(attribute["AttributeName"]));
  }
  return attributes;
}

std::vector<KeyElement> ReadKeySchema(const Field& list, bool global) {
  static constexpr auto kRoles = std::to_array<Choice<bool>>({{"HASH", true}, {"RANGE", false}});
  std::vector<KeyElement> key;
  for (const Field& element : list.Required().Length(1).List()) {
    if (key.size() == kMaxAttributeDefinitions) break;
    std::string name = ReadAttributeName(element["AttributeName"]);
    key.push_back({std::move(name), element["KeyType"].Required().Enum(kRoles).value_or(false)});
  }
  if (!global && key.size() > kMaxTableKeyElements) list.Refuse(TooManyElements(list, key));
  return key;
}

IndexParameters ReadIndex(const Field& index, bool global) {
  IndexParameters out{.name = index["IndexName"].Required().IndexName().value_or(""),
                      .global = global,
                      .key = ReadKeySchema(index["KeySchema"], global)};
  ReadIndexProjection(index, out);
  if (global) out.rates = ReadRates(index, "index " + item::Excerpt(out.name));
  return out;
}

IndexParameters ReadVectorIndex(const Field& index) {
  using Vector = wire::Index::Vector;
  static constexpr auto kDistances =
      std::to_array<Choice<Vector::Distance>>({{"COSINE", Vector::COSINE},
                                               {"DOT_PRODUCT", Vector::DOT_PRODUCT},
                                               {"EUCLIDEAN", Vector::EUCLIDEAN}});
  static constexpr auto kRoles =
      std::to_array<Choice<bool>>({{"HASH", true}, {"INLINE_FILTER", false}});
  IndexParameters out{.name = index["IndexName"].Required().IndexName().value_or("")};
  Vector& vector = out.vector.emplace();
  vector.set_attribute(ReadAttributeName(index["VectorAttribute"].Required()["AttributeName"]));
  const int64_t dimensions = index["Dimensions"].Required().Range(1).Integer().value_or(1);
  vector.set_dimensions(std::clamp<int64_t>(dimensions, 0, cluster::kMaxVectorDimensions + 1));
  vector.set_distance(
      index["DistanceFunction"].Required().Enum(kDistances).value_or(Vector::COSINE));
  for (const Field& element : index["SearchSchema"].Length(1, kMaxAttributeDefinitions).List()) {
    if (out.key.size() == kMaxAttributeDefinitions) break;
    std::string name = ReadAttributeName(element["AttributeName"]);
    const Field role = element["SearchSchemaElementType"].Required();
    out.key.push_back({std::move(name), role.Enum(kRoles).value_or(false)});
  }
  ReadIndexProjection(index, out);
  return out;
}

IndexList ReadVectorIndexList(const Field& list) {
  if (!list) return std::nullopt;
  std::vector<IndexParameters> indexes;
  for (const Field& index : list.List()) indexes.push_back(ReadVectorIndex(index));
  return indexes;
}

IndexList ReadIndexList(const Field& list, bool global) {
  if (!list) return std::nullopt;
  std::vector<IndexParameters> indexes;
  for (const Field& index : list.List()) indexes.push_back(ReadIndex(index, global));
  return indexes;
}

absl::Status CheckDistinct(const AttributeDefinitions& attributes) {
  std::set<std::string_view> names;
  for (const wire::KeyAttribute& attribute : attributes) {
    if (names.insert(attribute.name()).second) continue;
    return Invalid("Attribute Name is duplicated: {}", attribute.name());
  }
  return absl::OkStatus();
}

absl::Status TooFewDefinitions() {
  return Invalid("Invalid KeySchema: Some index key attribute have no definition");
}

absl::Status ResolveTableKey(const std::vector<KeyElement>& key,
                             const AttributeDefinitions& attributes, wire::Table& table) {
  if (key.size() > attributes.size()) return TooFewDefinitions();
  ASSIGN_OR_RETURN(const wire::Index keys, ResolveKey(key, /*global=*/false, attributes));
  *table.mutable_partition_key() = keys.partition_key(0);
  if (!keys.sort_key().empty()) *table.mutable_sort_key() = keys.sort_key(0);
  return absl::OkStatus();
}

absl::StatusOr<wire::Index> ResolveIndex(const IndexParameters& index,
                                         const AttributeDefinitions& attributes) {
  ASSIGN_OR_RETURN(wire::Index entry, index.vector
                                          ? ResolveSearchSchema(index, attributes)
                                          : ResolveKey(index.key, index.global, attributes));
  entry.set_name(index.name);
  entry.set_global(index.global);
  if (!index.projection) return InvalidParameter("Unknown ProjectionType: null");
  entry.set_projection(*index.projection);
  for (const std::string& name : index.non_key_attributes) entry.add_non_key_attributes(name);
  if (index.global) {
    ASSIGN_OR_RETURN(*entry.mutable_throughput(), ThroughputOf(index.rates));
    *entry.mutable_warm_throughput() = WarmThroughputOf(index.rates);
  }
  return entry;
}

std::string ListOfNames(const AttributeDefinitions& attributes) {
  return JoinNames(attributes, &wire::KeyAttribute::name);
}

}  // namespace roundel::router::dynamodb
