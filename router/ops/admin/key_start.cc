#include "router/ops/admin/key_start.h"

#include <optional>
#include <string>
#include <utility>

#include "item/ordered.h"
#include "item/utf8.h"

namespace roundel::router {
namespace {

// The encoding of a string or a binary that was cut short is given an end, and read again.
std::optional<item::Value> ReadCutValue(std::string_view cut, item::Type type) {
  if (type == item::Type::kNumber) return std::nullopt;
  std::string mended(cut);
  if (type == item::Type::kString) {
    // The last character may be incomplete, so it goes. An escaped zero ends in 0xff.
    while (!mended.empty() && item::ContinuesCharacter(mended.back())) mended.pop_back();
    if (!mended.empty()) mended.pop_back();
  }
  if (mended.ends_with('\0')) mended.pop_back();
  item::AppendOrdered(mended, std::string());
  ByteReader reader(mended);
  return item::ReadOrdered(reader, type);
}

}  // namespace

KeyStart DecodeKeyStart(std::span<const item::KeyAttribute> partition_key, std::string_view start) {
  KeyStart key;
  ByteReader reader(start);
  reader.Fixed64();  // The token.
  for (const item::KeyAttribute& attribute : partition_key) {
    const std::string_view rest = reader.rest();
    std::optional<item::Value> value = item::ReadOrdered(reader, attribute.type);
    key.truncated = !reader.ok();
    if (key.truncated) value = ReadCutValue(rest, attribute.type);
    if (value) key.attributes.Put(attribute.name, *std::move(value));
    if (key.truncated) break;
  }
  return key;
}

}  // namespace roundel::router
