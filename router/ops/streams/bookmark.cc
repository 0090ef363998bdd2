#include "router/ops/streams/bookmark.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"

namespace roundel::router {
namespace {

constexpr uint8_t kBookmarkFormat = 1;

}  // namespace

std::optional<Bookmark> Bookmark::Decode(const std::string& text) {
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(text, &bytes)) return std::nullopt;
  ByteReader reader(bytes);
  if (reader.Byte() != kBookmarkFormat) return std::nullopt;
  const auto issued = static_cast<int64_t>(reader.Fixed64());
  Bookmark bookmark{WallTime(Duration(issued)), {reader.Fixed64()}, {reader.Varint()}};
  for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) {
    const ShardNumber shard{reader.Varint()};
    bookmark.positions[shard] = reader.Varint();
  }
  if (!reader.ok() || !reader.at_end()) return std::nullopt;
  return bookmark;
}

std::string Bookmark::Encode() const {
  std::string bytes(1, kBookmarkFormat);
  AppendFixed64(bytes, Duration(issued.time_since_epoch()).count());
  AppendFixed64(bytes, cluster.value);
  AppendVarint(bytes, stream.value);
  AppendVarint(bytes, positions.size());
  for (const auto& [shard, position] : positions) {
    AppendVarint(bytes, shard.value);
    AppendVarint(bytes, position);
  }
  return absl::WebSafeBase64Escape(bytes);
}

bool Bookmark::IsIn(const Stream& candidate) const {
  const auto is_shard = [&](const auto& entry) {
    return candidate.FindShard(entry.first) != nullptr;
  };
  return cluster == candidate.cluster() && stream == candidate.id() &&
         std::ranges::all_of(positions, is_shard);
}

bool Bookmark::Covers(const Stream& candidate) const {
  // Those that it names, and their descendants.
  std::set<ShardNumber> covered;
  for (const Shard* shard : candidate.shards()) {
    const bool inherited = covered.contains(shard->parent);
    if (inherited && positions.contains(shard->number)) return false;
    if (inherited || positions.contains(shard->number)) {
      covered.insert(shard->number);
    } else if (!candidate.HasChildren(*shard)) {
      return false;
    }
  }
  return true;
}

}  // namespace roundel::router
