#include "node/salvage.h"

#include "base/status.h"
#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/history.h"
#include "node/identity.h"
#include "node/replica/owned_data.h"
#include "node/replica/replica_store.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr size_t kSalvageBatchBytes = 1 << 20;

absl::Status CopyRange(const store::DamagedReader& from, const store::Range& range,
                       store::Store& to) {
  store::Batch batch;
  const absl::Status read = from.ForEach(range, [&](std::string_view key, std::string_view value) {
    batch.Put(key, value);
    if (batch.bytes().size() >= kSalvageBatchBytes) to.Write(std::exchange(batch, {}));
  });
  to.Write(batch);
  return read;
}

// The new store counts its writes afresh, so the last run ends where the old one stood.
absl::Status CopyIdentity(const store::DamagedReader& from, store::Store& to) {
  RETURN_IF_ERROR(CopyRange(from, store::Whole(store::Keyspace::kNode), to));
  auto record = store::Decode<wire::OwnRecord>(to.Get(store::kOwnRecordKey));
  EndLastRun(*record.mutable_history(), from.sequence());
  record.clear_short_runs();
  store::Batch batch;
  batch.Put(store::kOwnRecordKey, record.SerializeAsString());
  to.Write(batch);
  return CopyRange(from, store::Whole(store::Keyspace::kReplica), to);
}

// The shared prefixes under which a partition may have rows, by its own rows in `store`. A search
// for them would run into other partitions' bad blocks. But every table that has rows in a
// partition has a tally there.
std::vector<std::string> SharedPrefixes(const store::Reader& store, const wire::Partition& group) {
  const PartitionId id{group.id()};
  const PartitionId origin = cluster::OriginOf(group);
  std::vector<std::string> prefixes;
  if (id == cluster::kCatalogGroup) return prefixes;
  for (const std::string& table : NumberedPrefixes(store, store::TablesPrefix(id))) {
    prefixes.push_back(store::ItemKey(store::TableIn(table), {}));
    prefixes.push_back(store::CollectionKey(origin, store::TableIn(table), {}));
  }
  for (const auto prefix : {store::RetryPrefix, store::TokenPrefix}) {
    const uint64_t generation = store::DecodeNumber(store.Get(prefix(id)));
    prefixes.push_back(prefix(origin) + store::EncodeNumber(generation));
    if (generation > 0) prefixes.push_back(prefix(origin) + store::EncodeNumber(generation - 1));
  }
  return prefixes;
}

absl::Status CopyReplica(const store::DamagedReader& from, const wire::Partition& group,
                         store::Store& to) {
  const PartitionId id{group.id()};
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::LogPrefix(id)), to));
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::StagingPrefix(id)), to));
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::PartitionPrefix(id)), to));
  for (const std::string& prefix : SharedPrefixes(to, group)) {
    RETURN_IF_ERROR(CopyRange(from, SliceOf(group, prefix), to));
  }
  return absl::OkStatus();
}

absl::Status GiveUpReplica(const wire::ReplicaRecord& record, const wire::Partition& plan,
                           NodeId node, store::Store& to) {
  const PartitionId id{plan.id()};
  const wire::Placement* planned = cluster::PlacementOn(plan, node);
  const bool counted = planned != nullptr && planned != &plan.move().add();
  if (record.diverged() || (counted && std::cmp_less(plan.replicas_size(), ring::kReplicas))) {
    return absl::DataLossError(fmt::format("partition {} cannot do without its replica here", id));
  }
  store::Batch batch;
  ReplicaStore(to, record).Erase(batch);
  if (planned != nullptr) {
    batch.Put(store::LostReplicaKey(id), store::EncodeNumber(planned->replica()));
  }
  to.Write(batch);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<PartitionId>> Salvage(const store::DamagedReader& from,
                                                 store::Store& to) {
  RETURN_IF_ERROR(CopyIdentity(from, to));
  std::vector<PartitionId> lost;
  const std::optional<wire::Cluster> cluster = LoadLastCluster(to);
  if (!cluster) return lost;
  const NodeId node{store::DecodeNumber(to.Get(store::kNodeIdKey))};
  for (const wire::Partition* plan : cluster::GroupsOf(*cluster)) {
    const std::optional<wire::ReplicaRecord> record = ReplicaStore::Load(to, {plan->id()});
    if (!record) continue;
    absl::Status copied = CopyReplica(from, record->partition(), to);
    if (copied.ok()) continue;
    if (!absl::IsDataLoss(copied)) return copied;
    RETURN_IF_ERROR(GiveUpReplica(*record, *plan, node, to));
    lost.push_back({plan->id()});
  }
  return lost;
}

}  // namespace roundel::node
