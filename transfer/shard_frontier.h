// Which of a stream's shards are to be read now. An item's changes pass from a shard to one of its
// children, so no shard is read before its parent has ended. There is no I/O here.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <string>

namespace roundel::transfer {

struct ListedShard {
  // Empty if it has none.
  std::string parent;
  std::string first_sequence;
  // Empty while it is open.
  std::string last_sequence;
};

struct ShardListing {
  // By id.
  std::map<std::string, ListedShard> shards;
  // Whether a shard's sequence numbers go on from its parent's last, as Roundel's do.
  bool contiguous = false;
};

// Where the next record of a shard is.
struct ShardPosition {
  bool operator==(const ShardPosition&) const = default;

  std::string sequence;
  // The record with that number is behind us.
  bool after = false;
  // So is every record, and the shard waits for its children to be listed.
  bool ended = false;
};

// By the ids of shards. Their ancestors have been read, and their descendants have not.
using ShardFrontier = std::map<std::string, ShardPosition>;

// At the start of each open shard. What the closed ones hold is left behind.
ShardFrontier OpenFrontier(const ShardListing& listing);

// Puts the children of the shards that have ended in their place. Fails with OutOfRange if records
// ahead of the frontier are no longer listed.
absl::Status AdvanceFrontier(ShardFrontier& frontier, const ShardListing& listing);

}  // namespace roundel::transfer
