// One copy of a trigger: a process that leases its share of the shards, and has a worker for each.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>

#include "client/client.h"
#include "trigger/shard_worker.h"

namespace roundel::trigger {

enum class Ending : uint8_t {
  // See base/interruption.h. The calls that were under way have ended, and the leases are released.
  kInterrupted,
  // The stream is off, and the copies have read it to its end.
  kStreamEnded,
};

// Waits out outages of the cluster and of the function. `name` is how the copy is listed.
absl::StatusOr<Ending> RunCopy(client::Client& client, const v1::Trigger& trigger,
                               const Settings& settings, const std::string& name);

}  // namespace roundel::trigger
