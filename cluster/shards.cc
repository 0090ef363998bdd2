#include "cluster/shards.h"

namespace roundel::cluster {

Shards::Shards(const wire::Cluster& cluster) {
  const auto open = [this](const Shard& shard) {
    shards_.emplace_hint(shards_.end(), shard.number, shard);
    open_[shard.partition] = shard.number;
  };
  std::map<uint64_t, const wire::Partition*> in_order_of_birth;
  for (const wire::Partition& partition : cluster.ring()) {
    if (partition.has_birth()) {
      in_order_of_birth[partition.birth().shard()] = &partition;
    } else {
      open({.number = {partition.id()}, .partition = {partition.id()}});
    }
  }
  for (const auto& [number, child] : in_order_of_birth) {
    const wire::Birth& birth = child->birth();
    Shard& closed = shards_.at(open_.at({birth.parent()}));
    parents_.insert(closed.partition);
    closed.split_at = birth.index();
    closed.children = {ShardNumber{number}, ShardNumber{number + 1}};
    closed.last_stream = {birth.last_stream()};
    open({closed.children[0], closed.partition, closed.number, birth.index(), birth.fence()});
    open({closed.children[1], {child->id()}, closed.number, birth.index(), birth.fence()});
  }
}

const Shard* Shards::Find(ShardNumber number) const {
  const auto found = shards_.find(number);
  return found != shards_.end() ? &found->second : nullptr;
}

}  // namespace roundel::cluster
