#include "node/identity.h"

#include "node/catalog/records.h"
#include "node/replica/replica_store.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

// Says whether the node holds a replica of the group.
bool FoundGroup(const wire::Partition& group, NodeId node, store::Batch& batch) {
  for (const wire::Placement& placement : group.replicas()) {
    if (placement.node() != node.value) continue;
    ReplicaStore::Bootstrap(group, placement, batch);
    return true;
  }
  return false;
}

}  // namespace

NodeId LoadOrDrawId(store::Store& store, Loop& loop) {
  NodeId id{store::DecodeNumber(store.Get(store::kNodeIdKey))};
  if (id == NodeId{}) {
    id.value = loop.Random() | 1;
    store::Batch batch;
    batch.Put(store::kNodeIdKey, store::EncodeNumber(id.value));
    store.Write(batch);
  }
  return id;
}

void FoundCluster(store::Store& store, NodeId node, const wire::Cluster& genesis) {
  store::Batch batch;
  if (FoundGroup(genesis.catalog(), node, batch)) BootstrapCatalog(genesis, batch);
  for (const wire::Partition& partition : genesis.ring()) FoundGroup(partition, node, batch);
  batch.Put(store::kGenesisKey, genesis.SerializeAsString());
  batch.Put(store::kLastClusterKey, genesis.SerializeAsString());
  store.Write(batch);
}

wire::Cluster LoadGenesis(const store::Reader& store) {
  return store::Decode<wire::Cluster>(store.Get(store::kGenesisKey));
}

std::optional<wire::Cluster> LoadLastCluster(const store::Reader& store) {
  const std::optional<std::string> record = store.Get(store::kLastClusterKey);
  if (!record) return std::nullopt;
  return store::Decode<wire::Cluster>(record);
}

}  // namespace roundel::node
