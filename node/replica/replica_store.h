#pragma once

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
  static void Found(const wire::Partition& group, const wire::Placement& placement,
                    store::Batch& batch);
  static std::vector<wire::ReplicaRecord> List(const store::Reader& store);

  ReplicaStore(const store::Reader& store, wire::ReplicaRecord record);

  const wire::ReplicaRecord& record() const { return record_; }
  raft::Recovered Recover() const;
  void Read(raft::LogIndex first, raft::LogIndex last, std::vector<raft::Entry>& out) override;

  void Save(const raft::Effects& effects, store::Batch& batch);
  void CutLog(raft::LogPosition through, store::Batch& batch);
  // Drops the log and takes the snapshot's position. The state is not whole until FinishInstall.
  void BeginInstall(const raft::SnapshotInfo& snapshot, store::Batch& batch);
  void FinishInstall(store::Batch& batch);

 private:
  store::Range LogRange(raft::LogIndex first, raft::LogIndex last) const;
  void SaveRecord(store::Batch& batch) const;

  const store::Reader& store_;
  wire::ReplicaRecord record_;
  PartitionId id_;
};

}  // namespace roundel::node
