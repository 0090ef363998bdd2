#pragma once

#include <optional>
#include <span>
#include <vector>

#include "node/raft/effects.h"
#include "node/raft/storage.h"
#include "node/store/store.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// The child, if a log entry's changes split the partition. Such changes begin with its SplitKey.
std::optional<wire::Partition> ChildIn(PartitionId parent, std::string_view changes);

// One replica's log, vote and applied state in the node's store. It reads from the store and adds
// its changes to the caller's batch, which must be written before the next read.
//
// The store keeps one order of writes through a crash. So applied state never outruns the log
// that it came from, and a cut of the log never survives without the state that replaces it.
class ReplicaStore final : public raft::LogReader {
 public:
  // Makes `placement` one of the first replicas of a new group.
  static void Bootstrap(const wire::Partition& group, const wire::Placement& placement,
                        store::Batch& batch);
  // Makes a replica that has nothing until a leader sends it: one that a move adds, or a child's
  // on a node that has missed the split.
  static void Join(const wire::Partition& group, uint64_t replica, store::Batch& batch);
  static std::optional<wire::ReplicaRecord> Load(const store::Reader& store, PartitionId id);

  ReplicaStore(const store::Reader& store, wire::ReplicaRecord record);

  const wire::ReplicaRecord& record() const { return record_; }
  raft::Recovered Recover() const;
  void Read(raft::LogIndex first, raft::LogIndex last, std::vector<raft::Entry>& out) override;

  // All but the entries to apply.
  void Save(const raft::Effects& effects, store::Batch& batch);
  void Apply(std::span<const raft::Entry> entries, store::Batch& batch);
  // Gives up the child's tokens, and makes the child's replica, with a log that begins at `start`.
  // The child's rows must be in place.
  void SplitOff(const wire::Partition& child, uint64_t replica, raft::LogPosition start,
                store::Batch& batch);
  void CutLog(raft::LogPosition through, store::Batch& batch);
  // Drops the log and takes the snapshot's position and tokens. The state is not whole until
  // FinishInstall.
  void BeginInstall(const raft::SnapshotInfo& snapshot, Token last, store::Batch& batch);
  void FinishInstall(store::Batch& batch);
  void MarkDiverged(store::Batch& batch);

  // For a successor: applies the rest of the log, committed or not, but for any split. Says
  // whether there was one.
  bool ApplyWholeLog(store::Batch& batch);
  // Becomes the successor that `group` names: its only voter, with an empty log.
  void Restart(const wire::Partition& group, store::Batch& batch);
  // Deletes the replica and all its rows.
  void Erase(store::Batch& batch) const;
  // The same for a child, but it leaves the rows that it could share with its parent.
  void Disband(store::Batch& batch) const;

 private:
  store::Range LogRange(raft::LogIndex first, raft::LogIndex last) const;
  void ApplySplit(const wire::Partition& child, raft::Term term, store::Batch& batch);
  // With the record, the applied index and any staged snapshot.
  void EraseLog(store::Batch& batch) const;
  void SaveRecord(store::Batch& batch) const;

  const store::Reader& store_;
  wire::ReplicaRecord record_;
  PartitionId id_;
};

}  // namespace roundel::node
