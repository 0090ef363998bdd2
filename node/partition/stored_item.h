#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "item/value.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// An item or an index entry, encoded, with its size.
using Content = wire::Write::Put;

inline bool SameItem(const std::optional<Content>& a, const std::optional<Content>& b) {
  return a && b ? a->item() == b->item() : !a && !b;
}

// An item's row. The size comes first so that a read can be charged without decoding the item.
struct StoredItem {
  // The log index of the write that made it.
  uint64_t version = 0;
  // By DynamoDB's rules.
  uint64_t size = 0;
  // In item/'s encoding. It points into the row, or into whatever the row is made from.
  std::string_view bytes;

  static StoredItem FromRow(std::string_view row);
  static std::optional<StoredItem> FromRowIfAny(const std::optional<std::string>& row);
  std::string ToRow() const;
  Content ToContent() const;
  item::Item Decode() const;
};

}  // namespace roundel::node
