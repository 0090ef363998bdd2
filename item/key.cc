#include "item/key.h"

#include <xxhash.h>

#include "base/bytes.h"
#include "base/check.h"
#include "base/status.h"
#include "item/limits.h"
#include "item/messages.h"
#include "item/ordered.h"
#include "item/sequence.h"

namespace roundel::item {
namespace {

const Value& KeyValueIn(const Item& item, const KeyAttribute& attribute) {
  const Value* value = item.Find(attribute.name);
  CHECK(value != nullptr && value->type() == attribute.type, "the key was not validated");
  return *value;
}

absl::Status CheckKeyAttribute(const KeyAttribute& attribute, const Item& item) {
  const Value* value = item.Find(attribute.name);
  if (value == nullptr) {
    return InvalidParameter(fmt::format("Missing the key {} in the item", attribute.name));
  }
  if (value->type() != attribute.type) {
    return InvalidParameter(fmt::format("Type mismatch for key {} expected: {} actual: {}",
                                        attribute.name, NameOf(attribute.type),
                                        NameOf(value->type())));
  }
  return absl::OkStatus();
}

absl::Status CheckKeyAttributes(const KeySchema& schema, const Item& item) {
  RETURN_IF_ERROR(CheckKeyAttribute(schema.partition, item));
  return schema.sort ? CheckKeyAttribute(*schema.sort, item) : absl::OkStatus();
}

absl::Status CheckKeySizes(const KeySchema& schema, const Item& item) {
  RETURN_IF_ERROR(ValidateKeySize(schema, schema.partition, KeyValueIn(item, schema.partition)));
  if (!schema.sort) return absl::OkStatus();
  return ValidateKeySize(schema, *schema.sort, KeyValueIn(item, *schema.sort));
}

}  // namespace

absl::Status ValidateKey(const KeySchema& schema, const Item& key) {
  if (key.size() != schema.size() || !CheckKeyAttributes(schema, key).ok()) {
    return Invalid("The provided key element does not match the schema");
  }
  return CheckKeySizes(schema, key);
}

absl::Status ValidateKeyOfItem(const KeySchema& schema, const Item& item) {
  RETURN_IF_ERROR(CheckKeyAttributes(schema, item));
  return CheckKeySizes(schema, item);
}

absl::Status ValidateKeySize(const KeySchema& schema, const KeyAttribute& attribute,
                             const Value& value) {
  const size_t size = ValueSize(value);
  if (size == 0) {
    return Invalid(
        "One or more parameter values are not valid. The AttributeValue for a key attribute cannot "
        "contain an empty {} value. Key: {}",
        value.type() == Type::kString ? "string" : "binary", attribute.name);
  }
  if (attribute == schema.partition) {
    if (size <= kMaxPartitionKeyBytes) return absl::OkStatus();
    return InvalidParameter(  // The missing space is AWS's.
        fmt::format("Size of hashkey has exceeded the maximum size limit of{} bytes",
                    kMaxPartitionKeyBytes));
  }
  if (size <= kMaxSortKeyBytes) return absl::OkStatus();
  return InvalidParameter(
      fmt::format("Aggregated size of all range keys has exceeded the size limit of {} bytes",
                  kMaxSortKeyBytes));
}

std::string EncodeKey(const KeySchema& schema, const Item& item) {
  std::string key = EncodePartitionKey(KeyValueIn(item, schema.partition));
  if (schema.sort) AppendOrdered(key, KeyValueIn(item, *schema.sort));
  return key;
}

Item KeyOf(const KeySchema& schema, const Item& item) {
  Item key;
  key.Put(schema.partition.name, KeyValueIn(item, schema.partition));
  if (schema.sort) key.Put(schema.sort->name, KeyValueIn(item, *schema.sort));
  return key;
}

absl::StatusOr<Item> DecodeKey(const KeySchema& schema, std::string_view key) {
  return ReadWhole(key, "key", [&schema](ByteReader& reader) {
    reader.Fixed64();  // The token.
    Item attributes;
    attributes.Put(schema.partition.name, ReadOrdered(reader, schema.partition.type));
    if (schema.sort) attributes.Put(schema.sort->name, ReadOrdered(reader, schema.sort->type));
    return attributes;
  });
}

Token TokenOf(std::string_view key) { return {ByteReader(key).Fixed64()}; }

std::string EncodePartitionKey(const Value& partition_key) {
  std::string encoded;
  AppendOrdered(encoded, partition_key);
  return WithToken(encoded);
}

std::string WithToken(std::string_view partition_key) {
  std::string key;
  AppendFixed64(key, XXH3_64bits(partition_key.data(), partition_key.size()));
  key += partition_key;
  return key;
}

}  // namespace roundel::item
