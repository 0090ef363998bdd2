#include "node/identity.h"

#include <algorithm>

#include "cluster/catalog.h"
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

wire::Member MemberOf(NodeId id, const std::string& address, const std::string& zone,
                      const store::Store& store, size_t loops) {
  wire::Member member;
  member.set_id(id.value);
  member.set_address(address);
  member.set_zone(zone);
  member.set_release(cluster::ThisRelease());
  member.set_level(cluster::kHighestLevel);
  member.set_format(store.format());
  member.set_loops(loops);
  const store::EncryptionState encryption = store.encryption();
  member.mutable_encryption_keys()->Assign(encryption.keys.begin(), encryption.keys.end());
  return member;
}

void FoundCluster(store::Store& store, NodeId node, const wire::Cluster& genesis) {
  store::Batch batch;
  if (FoundGroup(genesis.catalog(), node, batch)) BootstrapCatalog(genesis, batch);
  for (const wire::Partition& partition : genesis.ring()) FoundGroup(partition, node, batch);
  batch.Put(store::kGenesisKey, genesis.SerializeAsString());
  batch.Put(store::kLastClusterKey, genesis.SerializeAsString());
  store.Write(batch);
}

wire::CatalogUpdate Supersede(store::Store& copy, const store::Reader& last,
                              const std::string& address) {
  const wire::CatalogHead head = ReadHead(last);
  wire::CatalogUpdate whole = ReadUpdate(copy, 0);
  whole.set_version(std::max(head.version(), head.last_id()) + 1);
  wire::Cluster& next = *whole.mutable_cluster();
  next.set_version(whole.version());
  next.mutable_members(0)->set_address(address);
  *next.mutable_keys() = store::Decode<wire::Cluster>(last.Get(store::CatalogClusterKey())).keys();

  // The catalog's replica begins afresh, since an entry still to be applied would undo all this.
  store::Batch batch;
  ReplicaStore(copy, *ReplicaStore::Load(copy, cluster::kCatalogGroup)).Erase(batch);
  FoundGroup(next.catalog(), {next.members(0).id()}, batch);
  RebootstrapCatalog(whole, batch);
  batch.Put(store::kLastClusterKey, next.SerializeAsString());
  copy.Write(batch);
  return whole;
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
