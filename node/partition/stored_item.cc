#include "node/partition/stored_item.h"

#include "base/bytes.h"
#include "base/check.h"
#include "item/codec.h"

namespace roundel::node {

StoredItem StoredItem::FromRow(std::string_view row) {
  ByteReader reader(row);
  const StoredItem stored{reader.Varint(), reader.Varint(), reader.rest()};
  CHECK(reader.ok(), "an item's row is malformed");
  return stored;
}

std::optional<StoredItem> StoredItem::FromRowIfAny(const std::optional<std::string>& row) {
  if (!row) return std::nullopt;
  return FromRow(*row);
}

std::string StoredItem::ToRow() const {
  std::string row;
  AppendVarint(row, version);
  AppendVarint(row, size);
  row += bytes;
  return row;
}

Content StoredItem::ToContent() const {
  Content content;
  content.set_item(bytes.data(), bytes.size());
  content.set_size(static_cast<uint32_t>(size));
  return content;
}

item::Item StoredItem::Decode() const {
  absl::StatusOr<item::Item> decoded = item::DecodeItem(bytes);
  CHECK(decoded.ok(), "a stored item is malformed");
  return *std::move(decoded);
}

}  // namespace roundel::node
