// What a node's store says about the node itself.
#pragma once

#include <optional>

#include "base/id.h"
#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// The id in the store, or else a new one, which is written but not yet synced.
NodeId LoadOrDrawId(store::Store& store, Loop& loop);

// Writes, as one batch, all that makes `node` a founder of the cluster: its replicas, the catalog's
// first state if it holds one of those, and the cluster itself.
void FoundCluster(store::Store& store, NodeId node, const wire::Cluster& genesis);

wire::Cluster LoadGenesis(const store::Reader& store);

// The members and the ring as last heard, by which a node finds the catalog when it starts.
std::optional<wire::Cluster> LoadLastCluster(const store::Reader& store);

}  // namespace roundel::node
