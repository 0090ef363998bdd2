#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "node/partition/gate.h"
#include "node/partition/vector_cache.h"
#include "node/replica/call.h"

namespace roundel::node {

// Serves the vector searches of all the partitions that one loop leads, and keeps a VectorCache of
// each vector index for them. It belongs to that loop. The caches belong to the bulk loop, and hear
// what has happened along with each piece of work that is sent there.
class Searcher {
 public:
  // `memory` is for the caches of all the node's loops.
  Searcher(Host& host, Budget& memory) : host_(host), memory_(memory) {}

  // A partition says when its leadership begins and ends, and meanwhile what it has applied.
  void OnLeadership(Replica& replica, const Gate& gate);
  void OnLeadershipEnd(const Replica& replica);
  void OnApplied(std::span<const raft::Entry> entries);

  // The outcome is NOT_LEADER if the first part cannot be searched here.
  Task<wire::Reply> Search(const Call& call);

  // Every 50 ms.
  void Tick();
  std::vector<wire::VectorCache> Describe() const;

 private:
  struct Led {
    Replica* replica = nullptr;
    const Gate* gate = nullptr;
    // Never the same for two leaderships.
    uint64_t leadership = 0;
    PartitionId partition;
    Token first;
    Token last;
  };

  struct Cached {
    std::shared_ptr<VectorCache> cache;
    VectorCache::News news;
    // The count of changes of leadership, as of the last news.
    uint64_t leaderships_told = 0;
    // Whether the cache may have work to do, other than for its news.
    bool behind = true;
    // As of its last upkeep.
    wire::VectorCache description;
  };

  // Null unless this loop leads the token.
  const Led* LeaderOf(Token token) const;
  // Whether that leadership still stands.
  bool Stands(const Led& led) const;
  // For each part, the leadership under which all answered writes are now in the store, if any.
  Task<std::vector<std::optional<Led>>> Confirm(const wire::Search& search);

  Cached& CacheOf(const cluster::Index& index);
  VectorCache::News TakeNews(TableId index, Cached& cached);
  void FollowCatalog();
  Task<> Tend();
  Task<> Discard(std::shared_ptr<VectorCache> cache);

  Host& host_;
  Budget& memory_;
  // By their last tokens.
  std::map<Token, Led> led_;
  uint64_t leadership_changes_ = 0;
  std::map<TableId, Cached> caches_;
  uint64_t catalog_version_ = 0;
  uint64_t ticks_ = 0;
  bool tending_ = false;
  TaskScope tasks_;
};

}  // namespace roundel::node
