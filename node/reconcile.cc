#include "node/reconcile.h"

#include "base/log.h"
#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/catalog/records.h"
#include "node/replica/replica_store.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

wire::ReplicaRecord Blank(const wire::Partition& group) {
  wire::ReplicaRecord record;
  *record.mutable_partition() = group;
  return record;
}

}  // namespace

std::optional<wire::ReplicaRecord> ReconcileReplica(store::Store& store, NodeId node,
                                                    const wire::Partition& plan) {
  const PartitionId id{plan.id()};
  const wire::Placement* placement = cluster::PlacementOn(plan, node);
  std::optional<wire::ReplicaRecord> held = ReplicaStore::Load(store, id);
  if (held && placement != nullptr && held->replica() == placement->replica()) return held;
  if (held && IsKept(*held, plan)) return held;
  if (placement != nullptr && placement->replica() == LostReplica(store, id)) return std::nullopt;

  store::Batch batch;
  if (placement != nullptr && placement->replica() == plan.successor()) {
    if (held && held->installing()) return held;
    LogWarning("partition {} goes on from what this node holds of it", id);
    ReplicaStore(store, held.value_or(Blank(plan))).Inherit(plan, batch);
  } else {
    if (held) {
      LogInfo("deleting the replica of partition {}, which has moved away", id);
      ReplicaStore(store, *held).Erase(batch);
    }
    if (placement == &plan.move().add()) ReplicaStore::Join(plan, batch);
  }
  if (batch.empty()) return std::nullopt;
  store.Write(batch);
  return ReplicaStore::Load(store, id);
}

bool IsKept(const wire::ReplicaRecord& held, const wire::Partition& plan) {
  return held.diverged() && plan.successor() == held.partition().successor();
}

uint64_t LostReplica(const store::Reader& store, PartitionId group) {
  return store::DecodeNumber(store.Get(store::LostReplicaKey(group)));
}

void WriteCatalogSuccessor(store::Store& store, const wire::CatalogUpdate& whole) {
  const wire::Partition& plan = whole.cluster().catalog();
  ReplicaStore replica(store,
                       ReplicaStore::Load(store, cluster::kCatalogGroup).value_or(Blank(plan)));
  store::Batch batch;
  replica.Erase(batch);
  replica.Restart(plan, batch);
  RebootstrapCatalog(whole, batch);
  batch.Put(store::kLastClusterKey, whole.cluster().SerializeAsString());
  store.Write(batch);
}

}  // namespace roundel::node
