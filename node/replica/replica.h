#pragma once

#include <optional>
#include <vector>

#include "node/raft/raft.h"
#include "node/replica/host.h"
#include "node/replica/replica_store.h"
#include "node/replica/snapshot_stage.h"
#include "node/replica/tenure.h"

namespace roundel::node {

// Drives one Raft replica: stores its log, applies its entries, cuts the log, and sends and
// installs snapshots. Entries are batches of row changes, so it knows nothing of what they mean.
// It belongs to its host's loop.
class Replica {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void OnTenure(Tenure& tenure) = 0;
    virtual void OnTenureEnd() {}
    // The applied state has changed.
    virtual void OnApplied() {}
  };

  // Everything in the store must be synced.
  Replica(Host& host, NodeId node, wire::ReplicaRecord record, uint64_t log_retention_bytes,
          Observer& observer);

  const wire::Partition& group() const { return store_.record().partition(); }
  PartitionId id() const { return {group().id()}; }
  // Null unless this replica leads and has applied an entry of its term.
  Tenure* tenure() { return tenure_ && tenure_->current() ? &*tenure_ : nullptr; }
  // Zero if none is known.
  NodeId leader() const;
  // Whether the store holds half a snapshot, and must not be read.
  bool installing() const { return store_.record().installing(); }
  wire::NodeDescription::Replica Describe();
  // How many committed entries the slowest follower lacks. Zero unless this replica leads.
  uint64_t Lag() const;

  // Every 50 ms.
  void Tick();
  void Receive(wire::RaftMessage message);
  wire::Outcome Receive(const wire::SnapshotChunk& chunk);
  void PeerDown(NodeId node);
  void Synced(raft::WriteId write);
  // Hands over leadership, and seeks it no more. Repeat it until it says that nothing is left that
  // can be handed over or finished.
  bool Drain();

  // The end of a turn. The host writes the batch between the two calls, and syncs it if Collect
  // gives an id.
  std::optional<raft::WriteId> Collect(store::Batch& batch);
  void Written();

 private:
  // If not, it asks for no votes. It still ticks, or it would stay loyal to a leader that is gone.
  bool fit_to_lead() const { return !installing() && !draining_; }
  void Wake();
  void SeekPreferredLeader();
  void CutLog(store::Batch& batch);
  Task<> Transfer(raft::Member follower, raft::Term term);
  void ContinueInstall();

  Host& host_;
  Observer& observer_;
  uint64_t log_retention_bytes_;
  ReplicaStore store_;
  SnapshotStage stage_;
  raft::Raft raft_;
  std::optional<Tenure> tenure_;

  bool awake_ = false;
  bool draining_ = false;
  bool sending_snapshot_ = false;
  int ticks_ = 0;
  // For how long the preferred leader has been fit to take over from this one.
  int preferred_fit_ticks_ = 0;
  raft::LogIndex preferred_must_match_;
  // These pass from one step of a turn to the next.
  std::optional<raft::SnapshotInfo> accepted_snapshot_;
  const raft::Effects* effects_ = nullptr;
};

}  // namespace roundel::node
