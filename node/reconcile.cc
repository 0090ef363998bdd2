#include "node/reconcile.h"

#include "base/log.h"
#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/catalog/records.h"
#include "node/partition/split_rows.h"
#include "node/replica/owned_data.h"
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

// The replicas in the store that have some of the partition's tokens.
std::vector<wire::ReplicaRecord> Overlapping(const store::Reader& store,
                                             const wire::Partition& plan) {
  std::vector<wire::ReplicaRecord> found;
  for (auto row = store.Scan(store::AllReplicaKeys(), store::Direction::kForward); row->valid();
       row->Next()) {
    auto record = store::Decode<wire::ReplicaRecord>(row->value());
    const wire::Partition& other = record.partition();
    if (other.id() != cluster::kCatalogGroup.value && other.first_token() <= plan.last_token() &&
        plan.first_token() <= other.last_token()) {
      found.push_back(std::move(record));
    }
  }
  return found;
}

RowCounts CountAll(const store::Reader& store, uint64_t first, uint64_t last) {
  Census census(store, {first}, {last});
  census.Advance(std::numeric_limits<uint64_t>::max());
  return std::move(census.counts());
}

// For a successor that has missed splits. Each child's rows become a replica that no plan names, so
// it is the start of that child's successor, or is deleted.
void SplitWithoutLog(store::Store& store, const cluster::Catalog& catalog,
                     const wire::Partition& plan, ReplicaStore& replica) {
  const PartitionId id{plan.id()};
  const wire::Partition& held = replica.record().partition();
  while (held.last_token() > plan.last_token()) {
    const wire::Partition& child = catalog.PartitionOf({held.last_token()});
    store::Batch batch;
    const auto latest = [&](std::string_view key) { return store.Get(key); };
    DivideRows({id, store, {}, latest}, child,
               CountAll(store, child.first_token(), child.last_token()), batch);
    replica.SplitOff(child, 0, {}, batch);
    store.Write(batch);
  }
}

void Recount(store::Store& store, const wire::Partition& held) {
  const PartitionId id{held.id()};
  RowCounts counts = CountAll(store, held.first_token(), held.last_token());
  store::Batch batch;
  for (const std::string& prefix : NumberedPrefixes(store, store::TablesPrefix(id))) {
    const TableId table = store::TableIn(prefix);
    if (store.Get(store::TallyKey(id, table)))
      batch.Put(store::TallyKey(id, table), counts[table].ToRow());
  }
  store.Write(batch);
}

// Says whether it has split off others.
bool Succeed(store::Store& store, const cluster::Catalog& catalog, const wire::Partition& plan,
             wire::ReplicaRecord held) {
  LogWarning("partition {} goes on from what this node holds of it", plan.id());
  ReplicaStore replica(store, std::move(held));
  store::Batch batch;
  const bool skipped_split = replica.ApplyWholeLog(batch);
  store.Write(batch);
  batch.Clear();

  const uint64_t last_token = replica.record().partition().last_token();
  // The entries after a split have counted the lower half alone.
  if (skipped_split) Recount(store, replica.record().partition());
  SplitWithoutLog(store, catalog, plan, replica);
  if (last_token < plan.last_token()) {
    // It split just after the recovery had called that off, so it takes the child's rows back.
    for (const wire::ReplicaRecord& other : Overlapping(store, plan)) {
      if (other.partition().id() != plan.id()) ReplicaStore(store, other).Disband(batch);
    }
    Recount(store, plan);
  }
  replica.Restart(plan, batch);
  store.Write(batch);
  return last_token > plan.last_token();
}

}  // namespace

Reconciled ReconcileReplica(store::Store& store, NodeId node, const cluster::Catalog& catalog,
                            const wire::Partition& plan) {
  const PartitionId id{plan.id()};
  const wire::Placement* placement = cluster::PlacementOn(plan, node);
  const uint64_t planned = placement != nullptr ? placement->replica() : 0;
  const bool succeeds = planned != 0 && planned == plan.successor();
  std::optional<wire::ReplicaRecord> held = ReplicaStore::Load(store, id);
  if (held && ((planned != 0 && held->replica() == planned) || IsKept(*held, plan))) return {held};
  if (planned != 0 && planned == LostReplica(store, id)) return {};

  if (held && succeeds) {
    if (held->installing()) return {.record = held, .unfinished = true};
    const bool narrowed = Succeed(store, catalog, plan, *std::move(held));
    return {.record = ReplicaStore::Load(store, id), .narrowed = narrowed};
  }
  if (held) {
    LogInfo("deleting the replica of partition {}, which has moved away", id);
    store::Batch batch;
    ReplicaStore(store, *held).Erase(batch);
    store.Write(batch);
  }

  // A founder of the cluster has its replica from the start, and a pending child from its parent.
  const bool begins_empty = succeeds || placement == &plan.move().add() ||
                            (planned != 0 && plan.has_birth() && !cluster::IsPendingChild(plan));
  if (!begins_empty) return {};
  if (id != cluster::kCatalogGroup && !Overlapping(store, plan).empty())
    return {.unfinished = true};
  if (succeeds) {
    Succeed(store, catalog, plan, Blank(plan));
  } else {
    store::Batch batch;
    ReplicaStore::Join(plan, planned, batch);
    store.Write(batch);
  }
  return {ReplicaStore::Load(store, id)};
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
