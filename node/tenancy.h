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
// replica to run. That is not the one planned only if it must first finish installing a snapshot.
std::optional<wire::ReplicaRecord> Accommodate(store::Store& store, NodeId node,
                                               const wire::Partition& plan);

// Writes, as one batch, the catalog's heir with all its rows, in place of any replica of it.
void InheritCatalog(store::Store& store, const wire::CatalogUpdate& whole);

}  // namespace roundel::node
