#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/proxy.h"

namespace roundel::cluster {

inline constexpr int kMaxPartitions = 4096;

struct InitOptions {
  std::vector<std::string> seeds;
  int partitions = 32;
  wire::Settings settings;
  // A new cluster starts at this level, or at the highest that all its seeds run at.
  uint32_t level = kHighestLevel;
};

struct InitResult {
  // False if the seeds were a cluster already, whose shape and settings then stand.
  bool founded = false;
  CatalogPtr catalog;
};

// The cluster that these nodes found, which are in the order of their ids.
wire::Cluster GenesisOf(const std::vector<wire::Member>& founders, const InitOptions& options);

// Waits for the seeds, founds a cluster of them unless they are one, and waits until every
// partition has a leader. It is safe to repeat, to interrupt, and to run twice at once.
Task<absl::StatusOr<InitResult>> Initialise(Loop& loop, Proxy& proxy, InitOptions options,
                                            Instant deadline);

// Asks each of the client's seeds once which cluster it is part of, and yields that cluster as it
// was founded; nothing if none says. It fails if they disagree, or turn this release away.
Task<absl::StatusOr<std::optional<wire::Cluster>>> FindGenesis(Loop& loop, Proxy& proxy);

}  // namespace roundel::cluster
