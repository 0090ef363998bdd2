#pragma once

#include <functional>

#include "base/task.h"
#include "node/raft/types.h"
#include "node/replica/host.h"

namespace roundel::node {

// Streams a group's rows, as they are when the task starts, to a follower: a chunk at a time, and
// no faster than a fixed rate. `end` describes that moment. `go_on` hears the size of each chunk,
// and may end the transfer. Yields whether the follower took all.
Task<bool> SendSnapshot(Host& host, wire::Partition group, raft::Member follower,
                        wire::SnapshotChunk::End end, std::function<bool(size_t bytes)> go_on);

}  // namespace roundel::node
