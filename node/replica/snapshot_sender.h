#pragma once

#include "base/task.h"
#include "node/raft/types.h"
#include "node/replica/host.h"

namespace roundel::node {

// Streams a group's rows, as they are when the task starts, to a follower: a chunk at a time, and
// no faster than a fixed rate. `end` describes that moment. Yields whether the follower took all.
Task<bool> SendSnapshot(Host& host, wire::Partition group, raft::Member follower,
                        wire::SnapshotChunk::End end);

}  // namespace roundel::node
