#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "base/task.h"
#include "cluster/proxy.h"

namespace roundel::cluster {

struct NodeHealth {
  enum class State { kUp, kDraining, kLeaving, kDown, kDead };

  bool answers() const { return state != State::kDown && state != State::kDead; }

  // Its release, its level and its keys are its own word, if it answers.
  wire::Member member;
  State state = State::kDown;
  // Of the ring's partitions: how many are placed on the node, and how many it leads.
  int replicas = 0;
  int leaders = 0;
  // Of those placed on it, and of those that it leads.
  uint64_t bytes = 0;
  uint64_t units_per_second = 0;
  // It says that it keeps crashing.
  bool crashing = false;
  // Others lead in its place.
  bool slow = false;
  uint64_t unencrypted_bytes = 0;
  // One for each vector index and loop.
  std::vector<wire::VectorCache> vector_caches;
};

struct HaltedReplica {
  PartitionId group;
  NodeId node;
  std::string reason;
};

struct PartitionHealth {
  // Zero if it has none.
  NodeId leader;
  std::vector<NodeId> in_sync;
  wire::PartitionLoad load;
};

struct Health {
  CatalogPtr catalog;
  std::vector<NodeHealth> nodes;
  // Those that are linked to a node, in the order of their addresses.
  std::vector<wire::Router> routers;
  std::vector<HaltedReplica> halted;
  // In the order of the ring.
  std::vector<PartitionHealth> partitions;
  // Partitions with a replica that is missing, down or far behind; the unavailable are among them.
  int under_replicated = 0;
  // Partitions without a leader and a majority behind it.
  int unavailable = 0;
  // Whether tables can be created and changed.
  bool catalog_available = false;
  // Nothing is moving or splitting, or is due to for any reason but load.
  bool balanced = false;
};

// Asks every node, waiting a second at most for each, so it needs no quorum of any group.
Task<absl::StatusOr<Health>> CheckHealth(Loop& loop, Proxy& proxy, Instant deadline);

// Waits until every group has a leader, and yields the newest catalog.
Task<absl::StatusOr<CatalogPtr>> AwaitLeaders(Loop& loop, Proxy& proxy, Instant deadline);

}  // namespace roundel::cluster
