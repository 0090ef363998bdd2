// Which replicas a node's store holds: those that the catalog places there, and no others.
//
// The store has the catalog's word before anything that follows from it, and never goes back on it.
// So a replica that was deleted is never made again, to vote with no memory of its votes.
#pragma once

#include <optional>

#include "base/id.h"
#include "cluster/catalog.h"
#include "node/store/store.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

struct Reconciled {
  // The replica to run. It is not the one planned only if it is kept, or must first finish
  // installing a snapshot.
  std::optional<wire::ReplicaRecord> record;
  // The plan cannot be followed yet, so ask again soon.
  bool unfinished = false;
  // The replica has split off others.
  bool narrowed = false;
};

// Makes, deletes or replaces the node's replica of the group, which must not be running. One call
// at a time, for a node.
//
// No two replicas in a store ever share a token. So a child is not made while the parent's replica
// here has yet to hear of the split: that makes the child, or else gives up its rows for a
// snapshot.
Reconciled ReconcileReplica(store::Store& store, NodeId node, const cluster::Catalog& catalog,
                            const wire::Partition& plan);

// A replica that has diverged may hold the only copy of some writes. It stays, whatever is planned,
// until a recovery chooses between it and the others.
bool IsKept(const wire::ReplicaRecord& held, const wire::Partition& plan);

// The id of the group's replica that this node last lost to damage, or zero. It is never made
// again.
uint64_t LostReplica(const store::Reader& store, PartitionId group);

// Writes, as one batch, the catalog's successor with all its rows, in place of any replica of it.
void WriteCatalogSuccessor(store::Store& store, const wire::CatalogUpdate& whole);

}  // namespace roundel::node
