#pragma once

#include <absl/status/status.h>

#include "base/task.h"
#include "cluster/proxy.h"

namespace roundel::cluster {

// Raises the cluster to kHighestLevel, and waits until it is there. It fails with InvalidArgument,
// having changed nothing, unless every member is up and every node and router runs at that level.
// Once begun it goes on by itself, and it is safe to repeat.
Task<absl::Status> FinishUpgrade(Loop& loop, Proxy& proxy, Instant deadline);

}  // namespace roundel::cluster
