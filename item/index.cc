#include "item/index.h"

#include <algorithm>

#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/ordered.h"
#include "item/sequence.h"

namespace roundel::item {
namespace {

absl::Status CheckKeyType(std::string_view index_name, std::string_view name, Type type,
                          const Value& value) {
  if (value.type() == type) return absl::OkStatus();
  return InvalidParameter(
      fmt::format("Type mismatch for Index Key {} Expected: {} Actual: {} IndexName: {}", name,
                  NameOf(type), NameOf(value.type()), index_name));
}

absl::Status CheckVectorPart(std::string_view index_name, const VectorSchema& vector,
                             const Item& item) {
  for (const auto& [name, type] : vector.filters) {
    if (const Value* value = item.Find(name)) {
      RETURN_IF_ERROR(CheckKeyType(index_name, name, type, *value));
    }
  }
  const Value* value = item.Find(vector.attribute);
  return value != nullptr ? ValidateVector(index_name, vector, *value) : absl::OkStatus();
}

// Checks the attributes of one part of an index's key, whose sizes count together.
absl::Status CheckKeyPart(std::string_view index_name, const std::vector<KeyAttribute>& part,
                          size_t max_bytes, const Item& item) {
  size_t bytes = 0;
  for (const auto& [name, type] : part) {
    const Value* value = item.Find(name);
    if (value == nullptr) continue;
    RETURN_IF_ERROR(CheckKeyType(index_name, name, type, *value));
    const size_t size = ValueSize(*value);
    if (size == 0) {
      return Invalid(
          "One or more parameter values are not valid. A value specified for a secondary index key "
          "is not supported. The AttributeValue for a key attribute cannot contain an empty {} "
          "value. IndexName: {}, IndexKey: {}",
          type == Type::kString ? "string" : "binary", index_name, name);
    }
    bytes += size;
    if (bytes > max_bytes) {
      return InvalidParameter(fmt::format(
          "Size limit exceeded for Index Key {} Actual Size: {} Max Size: {} IndexName: {}", name,
          bytes, max_bytes, index_name));
    }
  }
  return absl::OkStatus();
}

// Says whether the item has all of the attributes.
bool AppendKeyPart(std::string& out, const std::vector<KeyAttribute>& part, const Item& item) {
  for (const KeyAttribute& attribute : part) {
    const Value* value = item.Find(attribute.name);
    if (value == nullptr) return false;
    AppendOrdered(out, *value);
  }
  return true;
}

// What tells apart the entries that share an index key.
std::vector<KeyAttribute> TieBreakers(const KeySchema& table, const IndexSchema& index) {
  std::vector<KeyAttribute> rest;
  if (!index.Has(table.partition.name)) rest.push_back(table.partition);
  if (table.sort && !index.Has(table.sort->name)) rest.push_back(*table.sort);
  return rest;
}

}  // namespace

bool IndexSchema::Has(std::string_view name) const {
  return std::ranges::count(partition, name, &KeyAttribute::name) > 0 ||
         std::ranges::count(sort, name, &KeyAttribute::name) > 0 ||
         (vector && std::ranges::count(vector->filters, name, &KeyAttribute::name) > 0);
}

absl::Status ValidateIndexKeyOfItem(std::string_view index_name, const IndexSchema& index,
                                    const Item& item) {
  RETURN_IF_ERROR(CheckKeyPart(index_name, index.partition, kMaxPartitionKeyBytes, item));
  if (index.vector) return CheckVectorPart(index_name, *index.vector, item);
  return CheckKeyPart(index_name, index.sort, kMaxSortKeyBytes, item);
}

absl::Status ValidateEntryKey(const KeySchema& table, const IndexSchema& index, const Item& key) {
  const size_t size = index.partition.size() + index.sort.size() + TieBreakers(table, index).size();
  if (key.size() != size || !ValidateKeyOfItem(table, key).ok() ||
      !EncodeEntryKey(table, index, key)) {
    return Invalid("The provided key element does not match the schema");
  }
  return absl::OkStatus();
}

std::optional<std::string> EncodeEntryKey(const KeySchema& table, const IndexSchema& index,
                                          const Item& item) {
  std::string partition;
  if (!ValidateIndexKeyOfItem({}, index, item).ok() ||
      !AppendKeyPart(partition, index.partition, item)) {
    return std::nullopt;
  }
  if (index.vector) {
    if (item.Find(index.vector->attribute) == nullptr) return std::nullopt;
    return EncodeKey(table, item);
  }
  std::string key = WithToken(partition);
  if (!AppendKeyPart(key, index.sort, item) ||
      !AppendKeyPart(key, TieBreakers(table, index), item)) {
    return std::nullopt;
  }
  return key;
}

absl::StatusOr<Item> DecodeEntryKey(const KeySchema& table, const IndexSchema& index,
                                    std::string_view key) {
  return ReadWhole(key, "index key", [&](ByteReader& reader) {
    reader.Fixed64();  // The token.
    Item attributes;
    for (const auto& part : {index.partition, index.sort, TieBreakers(table, index)}) {
      for (const auto& [name, type] : part) attributes.Put(name, ReadOrdered(reader, type));
    }
    return attributes;
  });
}

bool Projects(const KeySchema& table, const IndexSchema& index, std::string_view attribute) {
  return index.projection == ProjectionType::kAll || table.Has(attribute) || index.Has(attribute) ||
         std::ranges::count(index.non_key_attributes, attribute) > 0;
}

Item EntryOf(const KeySchema& table, const IndexSchema& index, const Item& item) {
  std::vector<Attribute> kept;
  for (const Attribute& attribute : item) {
    if (index.vector && attribute.name == index.vector->attribute) {
      kept.push_back({attribute.name, PackVector(attribute.value)});
    } else if (Projects(table, index, attribute.name)) {
      kept.push_back(attribute);
    }
  }
  return Item(std::move(kept));
}

}  // namespace roundel::item
