#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/task.h"
#include "node/raft/types.h"
#include "node/replica/host.h"
#include "node/store/store.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// Streams a group's rows, as they are when the task starts, to a follower: a chunk at a time, and
// no faster than a fixed rate. `end` describes that moment. `go_on` hears the size of each chunk,
// and may end the transfer. Yields whether the follower took all.
Task<bool> SendSnapshot(Host& host, wire::Partition group, raft::Member follower,
                        wire::SnapshotChunk::End end, std::function<bool(size_t bytes)> go_on);

// Where a snapshot gathers, apart from the replica's state, so that a transfer that breaks off or
// turns out to be stale changes nothing.
class SnapshotStage {
 public:
  SnapshotStage(store::Store& store, const wire::Partition& group);

  // Takes the first chunk of a transfer, or the next of the current one. False for any other, and
  // for rows that are not this group's.
  bool Add(const wire::SnapshotChunk& chunk);
  // Deletes the group's rows, to make way for the staged ones.
  void ClearGroup(store::Batch& batch) const;
  // Copies the next few staged rows into place. False once there are no more. A crash part way
  // is mended by copying them all again.
  bool CopySome();
  // Drops whatever is staged.
  void Discard(store::Batch& batch);

 private:
  store::Store& store_;
  const wire::Partition& group_;
  std::string prefix_;
  uint64_t transfer_ = 0;
  uint64_t next_sequence_ = 0;
  std::string copy_from_;
};

}  // namespace roundel::node
