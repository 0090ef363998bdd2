// What a node's store says about the node itself.
#pragma once

#include <optional>
#include <string>

#include "base/id.h"
#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// The id in the store, or else a new one, which is written but not yet synced.
NodeId LoadOrDrawId(store::Store& store, Loop& loop);

// What the node says of itself as it starts.
wire::Member MemberOf(NodeId id, const std::string& address, const std::string& zone,
                      const store::Store& store, size_t loops);

// Writes, as one batch, all that makes `node` a founder of the cluster: its replicas, the catalog's
// first state if it holds one of those, and the cluster itself.
void FoundCluster(store::Store& store, NodeId node, const wire::Cluster& genesis);

// Fits a copy of the store of a cluster's only node to run at `address`, in place of `last`. Its
// catalog gets a version, and will give ids, beyond any of that store's, so that to routers the
// step back is one more change. It takes over that store's access keys. Returns the new catalog.
wire::CatalogUpdate Supersede(store::Store& copy, const store::Reader& last,
                              const std::string& address);

wire::Cluster LoadGenesis(const store::Reader& store);

// The members and the ring as last heard, by which a node finds the catalog when it starts.
std::optional<wire::Cluster> LoadLastCluster(const store::Reader& store);

}  // namespace roundel::node
