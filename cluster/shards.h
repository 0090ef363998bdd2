#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <map>

#include "base/id.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

// A record's sequence is its entry's log index times this, plus its place in the entry, so it is
// the same on every replica.
inline constexpr uint64_t kRecordsPerEntry = 1000;

// A founding partition's first shard has the partition's id for its number. Every later one has a
// time in Unix milliseconds, so a shard's number is greater than its parent's.
using ShardNumber = Id<struct ShardTag>;

// One partition's part of every stream, from one split to the next.
struct Shard {
  bool split() const { return split_at != 0; }
  // No record of it has a lower sequence.
  uint64_t start() const { return began_at * kRecordsPerEntry; }

  ShardNumber number;
  PartitionId partition;
  // Zero for a founding partition's first.
  ShardNumber parent;
  // Its records are in the partition's log entries after this one.
  uint64_t began_at = 0;
  // A stream that had ended by this catalog version lacks it.
  uint64_t fence = 0;

  // The rest is zero until the ring has the split that closes it.
  uint64_t split_at = 0;
  std::array<ShardNumber, 2> children;
  // A stream with a higher id began after that split, and so lacks this shard.
  TableId last_stream;
};

// Every shard that the ring has had. Each split left one partition behind, so the ring itself
// tells its history.
class Shards {
 public:
  explicit Shards(const wire::Cluster& cluster);

  const std::map<ShardNumber, Shard>& all() const { return shards_; }
  // Null if there is none.
  const Shard* Find(ShardNumber number) const;
  // For a partition that is in the ring.
  ShardNumber OpenShardOf(PartitionId partition) const { return open_.at(partition); }
  bool HasSplit(PartitionId partition) const { return parents_.contains(partition); }

 private:
  std::map<ShardNumber, Shard> shards_;
  absl::flat_hash_map<PartitionId, ShardNumber> open_;
  absl::flat_hash_set<PartitionId> parents_;
};

}  // namespace roundel::cluster
