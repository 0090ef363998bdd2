#pragma once

#include "node/replica/replica.h"

namespace roundel::node {

// A leader's part in a move: it makes the group's membership what the catalog has planned, one safe
// step at a time, and tells the catalog how that has ended.
//
// It first enters the plan's epoch in the log. So a later leader with an older catalog does
// nothing, and what was reported of an epoch stays true.
class Mover {
 public:
  Mover(Host& host, Replica& replica) : host_(host), replica_(replica) {}

  void Begin() { lap_ = {}; }
  // Every tick, while the replica may commit.
  void Step(Leadership& leadership);
  bool has_move() const { return !replica_.stopped() && replica_.plan().has_move(); }
  bool busy() const { return tasks_.running() > 0; }

 private:
  // An entry for the newcomer to acknowledge.
  struct Lap {
    raft::LogIndex entry;
    Instant began;
  };

  void EnterEpoch(Leadership& leadership);
  void Advance(const wire::Move& move, Leadership& leadership);
  void Undo(const wire::Move& move);
  bool KeepsPace(raft::ReplicaId newcomer, Leadership& leadership);
  bool OthersAreInSync(raft::ReplicaId departing) const;
  // Null for a replica that is not a member.
  const raft::Member* Find(uint64_t replica) const;
  const raft::Member* FindStray() const;
  void Promote(uint64_t replica);
  void Remove(uint64_t replica);
  Task<> ReportEnd();

  Host& host_;
  Replica& replica_;
  Lap lap_;
  Instant rest_until_ = Instant::min();
  TaskScope tasks_;
};

}  // namespace roundel::node
