#pragma once

#include <optional>

#include "node/raft/log.h"
#include "node/raft/messages.h"
#include "node/raft/types.h"
#include "node/raft/writes.h"

namespace roundel::raft {

// A replica's dealings with the leader of one term. It notes which replies it owes and makes them
// at the end of the turn, so none is queued that a later event could make untrue.
class Follower {
 public:
  Follower(Address leader, Log& log, Writes& writes)
      : leader_(leader), log_(log), writes_(writes) {}

  Address leader() const { return leader_; }
  LogIndex replicated() const { return replicated_; }

  // Gives the rejection, if the entries do not continue this log.
  std::optional<AppendRejected> Receive(Append append);
  void Receive(const Heartbeat& heartbeat);
  // Whether the snapshot replaced the log.
  bool Receive(SnapshotInfo snapshot);

  std::optional<AppendAccepted> TakeAcknowledgement();
  std::optional<HeartbeatReply> TakeHeartbeatReply();

 private:
  void Matched(LogIndex index);

  const Address leader_;
  Log& log_;
  Writes& writes_;
  LogIndex matched_;  // The log is the leader's through here, synced or not.
  LogIndex acknowledged_;
  LogIndex replicated_;
  bool owes_acknowledgement_ = false;
  std::optional<HeartbeatReply> heartbeat_reply_;
};

}  // namespace roundel::raft
