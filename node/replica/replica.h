#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "node/raft/raft.h"
#include "node/replica/host.h"
#include "node/replica/leadership.h"
#include "node/replica/replica_store.h"
#include "node/replica/snapshot.h"

namespace roundel::node {

// The entry at which every replica of the group takes a digest of its rows.
store::Batch ScrubMark(PartitionId group);

// Drives one Raft replica: stores its log, applies its entries, cuts the log, and sends and
// installs snapshots. Entries are batches of row changes, so it knows nothing of what they mean.
// It belongs to its host's loop.
class Replica {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnLeadership(Leadership& leadership) = 0;
    virtual void OnLeadershipEnd() {}
    // The applied state has changed.
    virtual void OnApplied() {}
    // The same within a leadership, before anything is answered that rests on these entries.
    virtual void OnAppliedAsLeader(std::span<const raft::Entry> /*entries*/) {}
    // The store holds the group's rows exactly as of the ScrubMark at `index`.
    virtual void OnScrubMark(raft::LogIndex index) = 0;
    // Whether this leader's rows are fit to be copied to another replica.
    virtual Task<bool> ConfirmRows() = 0;
  };

  // Everything in the store must be synced.
  Replica(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
          Observer& observer);

  // Only its id, its tokens and its origin are sure to be current. The catalog has the rest, in
  // plan().
  const wire::Partition& group() const { return store_.record().partition(); }
  const wire::ReplicaRecord& record() const { return store_.record(); }
  PartitionId id() const { return {group().id()}; }
  const wire::Partition& plan() const { return *plan_; }
  const raft::Raft& raft() const { return raft_; }
  // Null unless this replica leads and has applied an entry of its term.
  Leadership* leadership() {
    return !stopped() && leadership_ && leadership_->current() ? &*leadership_ : nullptr;
  }
  // Zero if none is known.
  NodeId leader() const;
  // Whether the store holds half a snapshot, and must not be read.
  bool installing() const { return store_.record().installing(); }
  // Whether its rows are the group's, if perhaps old ones. Those of a newcomer may be none.
  bool has_group_data() const;
  // Nothing unless this replica leads, and the other is a member.
  std::optional<raft::FollowerStatus> FindFollower(raft::ReplicaId replica) const;
  // Whether the follower answers, and is close behind this leader.
  bool InSync(const raft::FollowerStatus& follower) const;
  wire::NodeDescription::Replica Describe();
  // How many committed entries the slowest follower lacks. Zero unless this replica leads.
  uint64_t Lag() const;

  // Whether it has stopped its timers (vouchers.h). It then needs a tick only once a second.
  bool quiet() const { return quiet_ || stopped(); }
  // For a quiet follower, whose giver that is.
  Vouchers::Giver voucher() const { return voucher_; }
  // The voucher is void, and nothing has been heard of the leader for that long.
  void DoubtLeader(int silent_ticks);

  // The host has a new catalog, which has this group.
  void OnCatalog();
  // Every 50 ms.
  void Tick();
  void Receive(wire::RaftMessage&& message);
  wire::Outcome Receive(const wire::SnapshotChunk& chunk);
  void PeerDown(NodeId node);
  void Synced(raft::WriteId write);
  // Hands over leadership, and seeks it no more. Repeat it until it says that nothing is left that
  // can be handed over or finished.
  bool Drain();
  // These two may come to nothing.
  void ChangeMembership(raft::Membership next);
  void HandOver();

  // Stops for good, as if the node had crashed. It may be destroyed once it is not busy.
  void Retire();
  // Whether it is retired, or has halted itself.
  bool stopped() const { return retired_ || !halted_.empty(); }
  bool busy() const { return callbacks_owed_ > 0; }

  // The end of a turn. The host writes the batch between the two calls, and syncs it if Collect
  // gives an id.
  std::optional<raft::WriteId> Collect(store::Batch& batch);
  void Written();

 private:
  // If not, it asks for no votes. It still ticks, or it would keep following a leader that is gone.
  bool fit_to_lead() const { return !installing() && !draining_; }
  // It keeps what it has, and takes no more part in the group.
  void Halt(std::string_view why);
  void GuardEntries();
  void HaltOnFault();
  void Wake();
  void EndLeadership();
  void SeekPreferredLeader();
  bool CanTakeEntries(const wire::RaftMessage& append) const;
  void Send(const raft::Message& message);
  void Apply(std::span<const raft::Entry> entries, store::Batch& batch);
  void CountElection();
  void CutLog(store::Batch& batch);

  // In quiet_groups.cc.
  void Rouse();
  void RouseLeader();
  // Whether this leader has nothing to do, and the followers that answer have everything.
  bool IsIdle();
  void TickQuietly();
  void SendVouchers();
  void OnAskedAfter();
  void NoteReceived(const wire::RaftMessage& message);

  // In restoring.cc.
  Task<> Transfer(raft::Member follower, raft::Term term);
  void ContinueInstall();
  void ContinueInstallAfter(Duration delay);

  Host& host_;
  Observer& observer_;
  uint64_t log_retention_bytes_;
  // What the catalog says of the group. No leader is preferred while that one is being removed.
  cluster::CatalogPtr catalog_;
  const wire::Partition* plan_ = nullptr;
  std::optional<raft::ReplicaId> preferred_;

  ReplicaStore store_;
  SnapshotStage stage_;
  std::string scrub_mark_;
  raft::Raft raft_;
  std::optional<Leadership> leadership_;
  Budget::Share uncommitted_;

  bool awake_ = false;
  bool draining_ = false;
  bool retired_ = false;
  std::string_view halted_;
  // Syncs, timers and transfers that refer to this object.
  int callbacks_owed_ = 0;
  // Followers that are being brought back by a snapshot, each with the bytes sent to it so far.
  std::map<raft::ReplicaId, uint64_t> restoring_;
  int ticks_ = 0;
  // For how long the preferred leader has been fit to take over from this one.
  int preferred_fit_ticks_ = 0;
  raft::LogIndex preferred_must_match_;
  bool quiet_ = false;
  // Of a leader: this turn's heartbeats carry vouchers; the commit index that the last such told,
  // or zero if a follower has asked for another; whether it has given any in this term.
  bool vouching_ = false;
  raft::LogIndex vouched_commit_;
  bool vouched_ = false;
  // Of a follower: whose voucher it holds, for which term, and whether one has come in this turn.
  Vouchers::Giver voucher_;
  raft::Term voucher_term_;
  bool just_vouched_for_ = false;
  int leader_silent_ticks_ = 0;
  // The end of its log at its last quiet tick.
  raft::LogIndex last_at_tick_;
  raft::ReadTicket answered_round_;

  // The last in which it began a leadership.
  raft::Term led_in_;

  // These pass from one step of a turn to the next.
  std::optional<std::pair<raft::SnapshotInfo, Token>> accepted_snapshot_;
  bool narrowed_ = false;
  const raft::Effects* effects_ = nullptr;
};

}  // namespace roundel::node
