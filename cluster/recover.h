// Brings a cluster back from its survivors, when majorities are lost for good.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/proxy.h"

namespace roundel::cluster {

struct Recovery {
  // A partition that has lost its majority, and goes on from one replica.
  struct Loss {
    PartitionId partition;
    // Where that is. It is empty if no replica survived, and the partition starts with no items.
    std::string survivor;
  };

  std::vector<Loss> losses;
  // If so, the last changes to tables and keys may be missing.
  bool catalog_lost = false;

  wire::CatalogUpdate catalog;
  // Of the survivors. The first takes over the catalog.
  std::vector<std::string> addresses;
};

// Works out what giving up the members at these addresses means, and changes nothing. None of them
// may answer, and all the others must.
Task<absl::StatusOr<Recovery>> PlanRecovery(Loop& loop, Proxy& proxy,
                                            std::vector<std::string> give_up, Instant deadline);

// Waits until every partition has a leader. If it is interrupted, plan and recover again.
Task<absl::Status> Recover(Loop& loop, Proxy& proxy, Recovery recovery, Instant deadline);

}  // namespace roundel::cluster
