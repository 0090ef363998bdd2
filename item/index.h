// Secondary indexes. An entry's encoded key is `token | the index's key | the table's key`
// (docs/item-format.md), so items with equal index keys have distinct entries, in a fixed order.
// The token is that of the index's partition key, which for a local index is the item's own. An
// entry of a vector index has just its item's key.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "item/key.h"
#include "item/value.h"
#include "item/vector.h"

namespace roundel::item {

enum class ProjectionType : uint8_t { kAll, kKeysOnly, kInclude };

struct IndexSchema {
  // One to four attributes, and none to four. A vector index has at most one, and none.
  std::vector<KeyAttribute> partition;
  std::vector<KeyAttribute> sort;
  ProjectionType projection = ProjectionType::kAll;
  // For kInclude.
  std::vector<std::string> non_key_attributes;
  std::optional<VectorSchema> vector;

  // Whether it is a key attribute or a filter.
  bool Has(std::string_view name) const;
  bool operator==(const IndexSchema&) const = default;
};

// Checks those of the index's key attributes, filters and vector that `item` has.
absl::Status ValidateIndexKeyOfItem(std::string_view index_name, const IndexSchema& index,
                                    const Item& item);
// Checks the start key of a page, which must be the keys of both the index and the table.
absl::Status ValidateEntryKey(const KeySchema& table, const IndexSchema& index, const Item& key);

// Nothing if the item has no entry, because a key attribute is missing or would fail its check.
std::optional<std::string> EncodeEntryKey(const KeySchema& table, const IndexSchema& index,
                                          const Item& item);
absl::StatusOr<Item> DecodeEntryKey(const KeySchema& table, const IndexSchema& index,
                                    std::string_view key);

bool Projects(const KeySchema& table, const IndexSchema& index, std::string_view attribute);
// The attributes of `item` that its entry holds.
Item EntryOf(const KeySchema& table, const IndexSchema& index, const Item& item);

}  // namespace roundel::item
