#include "node/salvage.h"

#include "base/status.h"
#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/history.h"
#include "node/identity.h"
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

// The items cannot be searched for their tables, since that would run into other partitions' bad
// blocks. But every table that has rows in a partition has a tally there.
std::vector<TableId> TalliedTables(const store::Reader& store, PartitionId partition) {
  std::vector<TableId> tables;
  const std::string first = store::TablePrefix(partition, {});
  const std::string prefix = first.substr(0, first.size() - sizeof(TableId));
  for (store::Range rest = store::Prefixed(prefix); partition != cluster::kCatalogGroup;) {
    const auto row = store.Scan(rest, store::Direction::kForward);
    if (!row->valid()) break;
    tables.push_back({ByteReader(row->key().substr(prefix.size())).Fixed64()});
    rest.begin = PrefixEnd(store::TablePrefix(partition, tables.back()));
  }
  return tables;
}

absl::Status CopyReplica(const store::DamagedReader& from, const wire::Partition& group,
                         store::Store& to) {
  const PartitionId id{group.id()};
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::LogPrefix(id)), to));
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::StagingPrefix(id)), to));
  RETURN_IF_ERROR(CopyRange(from, store::Prefixed(store::PartitionPrefix(id)), to));
  for (const TableId table : TalliedTables(to, id)) {
    RETURN_IF_ERROR(
        CopyRange(from, store::ItemRange(table, {group.first_token()}, {group.last_token()}), to));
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
