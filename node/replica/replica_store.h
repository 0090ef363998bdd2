#pragma once

#include <optional>
#include <span>
#include <vector>

#include "node/raft/effects.h"
#include "node/raft/storage.h"
#include "node/store/store.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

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
  // Makes the replica that a move adds. It has nothing until a leader sends it.
  static void Join(const wire::Partition& group, store::Batch& batch);
  static std::optional<wire::ReplicaRecord> Load(const store::Reader& store, PartitionId id);

  ReplicaStore(const store::Reader& store, wire::ReplicaRecord record);

  const wire::ReplicaRecord& record() const { return record_; }
  raft::Recovered Recover() const;
  void Read(raft::LogIndex first, raft::LogIndex last, std::vector<raft::Entry>& out) override;

  // All but the entries to apply.
  void Save(const raft::Effects& effects, store::Batch& batch);
  void Apply(std::span<const raft::Entry> entries, store::Batch& batch);
  void CutLog(raft::LogPosition through, store::Batch& batch);
  // Drops the log and takes the snapshot's position. The state is not whole until FinishInstall.
  void BeginInstall(const raft::SnapshotInfo& snapshot, store::Batch& batch);
  void FinishInstall(store::Batch& batch);
  void MarkDiverged(store::Batch& batch);

  // Becomes the successor that `group` names: its only voter, with all of this log applied.
  void Inherit(const wire::Partition& group, store::Batch& batch);
  // The same, but what is left of the log is dropped.
  void Restart(const wire::Partition& group, store::Batch& batch);
  // Deletes the replica and all its rows.
  void Erase(store::Batch& batch) const;

 private:
  store::Range LogRange(raft::LogIndex first, raft::LogIndex last) const;
  void SaveRecord(store::Batch& batch) const;

  const store::Reader& store_;
  wire::ReplicaRecord record_;
  PartitionId id_;
};

}  // namespace roundel::node
