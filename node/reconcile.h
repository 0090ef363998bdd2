// Which replicas a node's store holds: those that the catalog places there, and no others.
//
// The store has the catalog's word before anything that follows from it, and never goes back on it.
// So a replica that was deleted is never made again, to vote with no memory of its votes.
#pragma once

#include <optional>

#include "base/id.h"
#include "node/store/store.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// Makes, deletes or replaces the node's replica of the group, which must not be running. Gives the
// replica to run. That is not the one planned only if it is kept, or must first finish installing a
// snapshot.
std::optional<wire::ReplicaRecord> ReconcileReplica(store::Store& store, NodeId node,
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
