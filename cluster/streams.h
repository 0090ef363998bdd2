// What routers and the catalog's leader both know of streams and their triggers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "cluster/catalog.h"

namespace roundel::cluster {

// Null unless the stream has that shard. It lacks those from before it began and after it ended.
inline const Shard* FindShard(const Catalog& catalog, const Table& table,
                              const wire::Stream& stream, ShardNumber number) {
  const Shard* shard = catalog.shards().Find(number);
  if (shard == nullptr || table.HasEnded(stream, shard->fence)) return nullptr;
  return (!shard->split() || TableId{stream.id()} <= shard->last_stream) ? shard : nullptr;
}

// These give null if the cluster does not list it.
inline const wire::Trigger* FindTrigger(const wire::Cluster& cluster, uint64_t id) {
  const auto found = std::ranges::find(cluster.triggers(), id, &wire::Trigger::id);
  return found == cluster.triggers().end() ? nullptr : &*found;
}
inline const wire::Trigger* FindTrigger(const wire::Cluster& cluster, std::string_view table,
                                        std::string_view name) {
  const auto found = std::ranges::find_if(cluster.triggers(), [&](const wire::Trigger& trigger) {
    return trigger.table() == table && trigger.name() == name;
  });
  return found == cluster.triggers().end() ? nullptr : &*found;
}

}  // namespace roundel::cluster
