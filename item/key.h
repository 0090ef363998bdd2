// Primary keys, and their encoding as `token | partition key | sort key`, whose byte order within
// one partition key is DynamoDB's order (docs/item-format.md). No encoded key of a table is a
// prefix of another.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/id.h"
#include "item/value.h"

namespace roundel::item {

struct KeyAttribute {
  std::string name;
  Type type = Type::kString;  // kString, kNumber or kBinary.

  bool operator==(const KeyAttribute&) const = default;
};

struct KeySchema {
  KeyAttribute partition;
  std::optional<KeyAttribute> sort;

  size_t size() const { return sort ? 2 : 1; }
  bool Has(std::string_view name) const {
    return name == partition.name || (sort && name == sort->name);
  }
  bool operator==(const KeySchema&) const = default;
};

// The encoded keys from `lower` up to, but not including, `upper`. Neither bound need be a key.
struct KeyRange {
  std::string lower;
  std::string upper;

  bool Contains(std::string_view key) const { return lower <= key && key < upper; }
  bool operator==(const KeyRange&) const = default;
};

// Checks a request's Key, which must be the key attributes and nothing else.
absl::Status ValidateKey(const KeySchema& schema, const Item& key);
// Checks the key attributes of an item that is to be put.
absl::Status ValidateKeyOfItem(const KeySchema& schema, const Item& item);
// Checks that the value of `attribute`, one of the schema's, is neither empty nor too long.
absl::Status ValidateKeySize(const KeySchema& schema, const KeyAttribute& attribute,
                             const Value& value);

// These take a key, or a whole item, that has passed its check above.
std::string EncodeKey(const KeySchema& schema, const Item& item);
Item KeyOf(const KeySchema& schema, const Item& item);

// The key attributes. Fails with DataLoss unless `key` is exactly one key of this schema.
absl::StatusOr<Item> DecodeKey(const KeySchema& schema, std::string_view key);

// Takes an encoded key, or the lower bound of a key condition's range.
Token TokenOf(std::string_view key);

// `token | partition key`: how every key with this partition key begins.
std::string EncodePartitionKey(const Value& partition_key);
// The same, given the ordered encodings of the partition key's attributes.
std::string WithToken(std::string_view partition_key);

}  // namespace roundel::item
