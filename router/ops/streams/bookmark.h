#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/id.h"
#include "base/time.h"
#include "router/ops/streams/stream.h"

namespace roundel::router {

// How far a reader has come in some shards of a stream. Its text is a shard iterator or a
// subscription's position, and names nothing of a router or a leader.
struct Bookmark {
  // Nothing unless `text` is exactly what Encode gave.
  static std::optional<Bookmark> Decode(const std::string& text);
  std::string Encode() const;

  // Whether the stream is this one, and has each of the shards.
  bool IsIn(const Stream& candidate) const;

  // Whether each item is in one of the shards, and in no other. The stream must have them.
  bool Covers(const Stream& candidate) const;
  // Zero if it has none.
  ShardNumber newest() const {
    return positions.empty() ? ShardNumber{} : positions.rbegin()->first;
  }

  WallTime issued;
  ClusterId cluster;
  TableId stream;
  std::map<ShardNumber, uint64_t> positions;
};

}  // namespace roundel::router
