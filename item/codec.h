// The binary form of items, in which they are stored and travel between routers and nodes
// (docs/item-format.md). Equal items have equal bytes.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "item/value.h"

namespace roundel::item {

std::string EncodeItem(const Item& item);
// Fails with DataLoss unless `bytes` is exactly one item, nested within the limit.
absl::StatusOr<Item> DecodeItem(std::string_view bytes);

// The same as parts of a larger format. Malformed input fails the reader.
void AppendItem(std::string& out, const Item& item);
void AppendValue(std::string& out, const Value& value);
Item ReadItem(ByteReader& reader);
Value ReadValue(ByteReader& reader);

}  // namespace roundel::item
