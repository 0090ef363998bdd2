#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <vector>

#include "node/raft/effects.h"
#include "node/raft/log.h"
#include "node/raft/messages.h"
#include "node/raft/options.h"
#include "node/raft/progress.h"
#include "node/raft/reads.h"
#include "node/raft/types.h"
#include "node/raft/writes.h"

namespace roundel::raft {

// What a replica does while it leads, for one term: replicate, commit, confirm reads, and notice
// when another would do better. Methods named as Raft's have its contracts.
class Leader {
 public:
  // Appends the term's first entry.
  Leader(Address self, Term term, Log& log, const Writes& writes, ReadRounds& reads,
         const Options& options);

  bool established() const { return log_.commit() >= first_index_; }
  bool transferring() const { return transfer_.has_value(); }
  // Whether it has found itself unfit, and will step down even if nobody takes over.
  bool resigning() const { return resigning_; }
  // Whether it must step down now.
  bool finished() const { return finished_; }
  LogIndex replicated() const;
  std::vector<FollowerStatus> Followers() const;

  std::optional<LogIndex> Propose(Command command);
  absl::StatusOr<LogIndex> ProposeMembership(Membership next);
  bool TransferLeadership(std::optional<ReplicaId> target);

  void Tick();
  void HeartbeatNow() { ticks_since_heartbeat_ = options_.heartbeat_ticks; }
  void PeerDown(NodeId node);
  // `from` must be a member.
  void Receive(ReplicaId from, const AppendAccepted& reply);
  void Receive(ReplicaId from, const AppendRejected& reply);
  void Receive(ReplicaId from, const HeartbeatReply& reply);
  void SnapshotEnded(ReplicaId follower, std::optional<LogIndex> last);

  // Commits what it can, and makes this turn's messages and confirmations.
  void Flush(Effects& effects);

 private:
  struct Transfer {
    ReplicaId target;
    int ticks = 0;
    bool told = false;
  };

  Progress* Find(ReplicaId replica);
  // The greatest value that a majority of voters has reached.
  template <typename Value, typename Projection>
  Value MajorityValue(Value own, Projection of_follower) const;
  LogIndex AppendEntry(decltype(Entry::payload) payload);
  void TrackMembers();

  bool HearsMajority() const;
  void WatchForStall();
  void Resign();

  void AdvanceCommit();
  void SendHeartbeats(Effects& effects);
  void ConfirmReads(Effects& effects);
  void Send(const Progress& follower, Message::Body body, Effects& effects) const;

  const Address self_;
  const Term term_;
  const LogIndex first_index_;
  Log& log_;
  const Writes& writes_;
  ReadRounds& reads_;
  const Options& options_;

  std::vector<Progress> followers_;  // Every other member.
  bool voter_ = true;
  int ticks_since_heartbeat_ = 0;
  int ticks_without_commit_ = 0;
  std::optional<Transfer> transfer_;
  bool resigning_ = false;
  bool finished_ = false;
};

}  // namespace roundel::raft
