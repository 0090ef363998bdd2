#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "node/raft/effects.h"
#include "node/raft/election_timer.h"
#include "node/raft/follower.h"
#include "node/raft/leader.h"
#include "node/raft/log.h"
#include "node/raft/messages.h"
#include "node/raft/options.h"
#include "node/raft/reads.h"
#include "node/raft/storage.h"
#include "node/raft/types.h"
#include "node/raft/writes.h"

namespace roundel::raft {

// One replica of one Raft group, as a state machine without I/O, clocks or threads. Its driver
// feeds it any number of events and then calls TakeEffects, so that a turn's proposals and reads
// share one write and one message to each follower. For one thread at a time.
class Raft {
 public:
  // `reader` must outlive the replica. `seed` is its only source of randomness.
  Raft(Address self, const Recovered& recovered, LogReader& reader, uint64_t seed,
       const Options& options = {});
  Raft(const Raft&) = delete;
  Raft& operator=(const Raft&) = delete;

  // Events.

  void Tick();
  // Ignores a message for another replica, and a reply from one that is not a member.
  void Step(Message message);
  // This write and all before it are durable.
  void Synced(WriteId write) { writes_.Synced(write); }
  // A link to `node` broke. A leader holds its entries back until the node answers again; a
  // follower whose leader is there campaigns within a few ticks. A false alarm deposes nobody.
  void PeerDown(NodeId node);

  // For when a member has voted after losing what it had synced. A leader may then lack committed
  // entries, and this replica cannot tell which. So it gives up none, and has Fault::kDiverged.
  void set_keeps_every_entry(bool keeps) { keeps_every_entry_ = keeps; }

  void set_max_cache_bytes(uint64_t bytes) { options_.max_cache_bytes = bytes; }

  // Requests.

  // Gives the entry's index, or nothing unless this replica leads and is not handing over. The
  // command took effect if the entry that is applied at that index has the current term.
  std::optional<LogIndex> Propose(Command command);
  // `next` must differ from membership() by one member, and a new member must be a learner;
  // otherwise InvalidArgument. Unavailable if Propose would refuse, or until an entry of this term
  // and the previous change are committed. A leader that stops being a voter then hands over.
  absl::StatusOr<LogIndex> ProposeMembership(Membership next);
  // Gives the ticket that Effects::reads will confirm, the same for all reads of a turn, or
  // nothing unless this replica leads. A ticket dies when role() or term() changes.
  std::optional<ReadTicket> RequestRead();
  // Has a leader send its heartbeats in this turn, due or not.
  void HeartbeatNow() {
    if (leader_) leader_->HeartbeatNow();
  }
  // Starts a pre-vote now, unless a leader has been heard from lately.
  void Campaign();
  // Hands over to `target`, or else to the live voter with the longest log, and gives up after an
  // election timeout. False unless this replica leads and there is such another voter.
  bool TransferLeadership(std::optional<ReplicaId> target = std::nullopt);

  // The driver may move from the result, and call other methods while it works through it. It is
  // valid until the next call.
  [[nodiscard]] Effects& TakeEffects();

  // Compaction and snapshots.

  // The driver has cut the log through `index`, which is applied.
  void Compact(LogIndex index) { log_.Compact(index); }
  // Describes the state that results from all the entries handed out to be applied.
  SnapshotInfo DescribeApplied() const { return log_.DescribeApplied(); }
  // The follower has been given the whole of a snapshot that ends at `index`.
  void SnapshotSent(ReplicaId follower, LogIndex index);
  void SnapshotFailed(ReplicaId follower);
  // Says whether to install a snapshot that has arrived whole from the leader of `term`. If so,
  // the driver takes effects at once and, atomically with their hard state and before the rest,
  // replaces its applied state and its whole log, which is now compacted through `snapshot.last`.
  [[nodiscard]] bool AcceptSnapshot(Address from, Term term, SnapshotInfo snapshot);

  // State.

  Address self() const { return self_; }
  Role role() const { return role_; }
  Term term() const { return hard_state_.term; }
  // The message that shows a fault is not acted on. The driver must then stop the replica.
  Fault fault() const { return fault_; }
  std::optional<Member> leader() const;
  // Whether this replica leads and has committed an entry of its term.
  bool established() const { return leader_ && leader_->established(); }
  // Whether it has refused a candidate for its shorter log, and heard of no leader since.
  bool blocks_election() const { return blocks_election_; }
  // Whether its latest election was at a leader's request.
  bool succeeds_by_transfer() const { return last_ballot_ == Ballot::kTransfer; }
  bool transferring() const { return leader_ && leader_->transferring(); }
  // The newest in the log, committed or not. Empty until a new learner is told.
  const Membership& membership() const { return log_.membership(); }
  // Empty unless this replica leads.
  std::vector<FollowerStatus> Followers() const;

  LogPosition compacted() const { return log_.compacted(); }
  LogIndex applied() const { return log_.applied(); }
  LogIndex commit() const { return log_.commit(); }
  LogIndex last_index() const { return log_.last().index; }
  // Applied here and, as last heard, synced by every member: cutting the log through it forces a
  // snapshot on nobody. It falls back when a member joins or a leader is new.
  LogIndex replicated() const;
  // For an index from compacted() to last_index().
  Term TermAt(LogIndex index) const { return log_.PositionAt(index).term; }
  uint64_t retained_bytes() const { return log_.retained_bytes(); }
  uint64_t uncommitted_bytes() const { return log_.uncommitted_bytes(); }

 private:
  // In raft.cc.
  bool Admit(const Message& message);
  Fault FaultShownBy(const Message& message) const;
  bool IsSecondLeader(Address leader, Term term) const;
  void Dispatch(Message message);
  void Send(Address to, Message::Body body);
  void EnterTerm(Term term);
  void StepDown();
  Follower& Follow(Address leader);

  // In elections.cc.
  void TickElection();
  bool MayCampaign() const;
  void StartPreVote();
  void StartElection(Ballot ballot);
  void RequestVotes(Ballot ballot);
  void ConsiderCandidate(Address candidate, const VoteRequest& request);
  void GrantPreVote(Address candidate, LogPosition last);
  void CountVote(ReplicaId voter, VoteGranted grant);
  void ReleaseVotes();

  const Address self_;
  Options options_;
  HardState hard_state_;
  Log log_;
  Writes writes_;
  ReadRounds reads_;
  ElectionTimer timer_;

  Role role_ = Role::kFollower;
  std::optional<Leader> leader_;      // While this replica leads.
  std::optional<Follower> follower_;  // Once another is known to have won this term.
  bool leader_alive_ = false;         // Whether that one has been heard from lately.

  std::vector<ReplicaId> pre_votes_;
  std::vector<ReplicaId> votes_;  // Empty unless this term's election can still be won.
  // These two wait for the hard state to be synced.
  std::optional<Ballot> unsent_ballot_;
  Ballot last_ballot_ = Ballot::kElection;
  std::optional<Address> unsent_vote_;
  // Whether a candidate was refused for its shorter log since a leader was last heard from.
  bool blocks_election_ = false;
  bool keeps_every_entry_ = false;
  Fault fault_ = Fault::kNone;

  std::vector<Message> outbox_;
  Effects effects_;
};

}  // namespace roundel::raft
