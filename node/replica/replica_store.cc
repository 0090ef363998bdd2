#include "node/replica/replica_store.h"

#include <limits>

#include "base/check.h"
#include "node/replica/raft_codec.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr raft::LogIndex kEndOfLog{std::numeric_limits<uint64_t>::max() - 1};

// Reads the entry under the cursor, which must be the one at `index`.
raft::Entry EntryAt(const store::Cursor& cursor, PartitionId id, raft::LogIndex index) {
  CHECK(cursor.valid() && cursor.key() == store::LogKey(id, index.value),
        fmt::format("the log of partition {} lacks entry {}", id, index));
  return FromWire(store::Decode<wire::Entry>(cursor.value()), index);
}

}  // namespace

void ReplicaStore::Found(const wire::Partition& group, const wire::Placement& placement,
                         store::Batch& batch) {
  raft::Membership founders;
  for (const wire::Placement& founder : group.replicas()) {
    founders.push_back({{founder.replica()}, {founder.node()}});
  }
  wire::ReplicaRecord record;
  record.set_replica(placement.replica());
  *record.mutable_partition() = group;
  *record.mutable_membership() = ToWire(founders);
  batch.Put(store::ReplicaKey({group.id()}), record.SerializeAsString());
}

std::vector<wire::ReplicaRecord> ReplicaStore::List(const store::Reader& store) {
  std::vector<wire::ReplicaRecord> records;
  for (auto cursor =
           store.Scan(store::Prefixed(store::ReplicaPrefix()), store::Direction::kForward);
       cursor->valid(); cursor->Next()) {
    records.push_back(store::Decode<wire::ReplicaRecord>(cursor->value()));
  }
  return records;
}

ReplicaStore::ReplicaStore(const store::Reader& store, wire::ReplicaRecord record)
    : store_(store), record_(std::move(record)), id_{record_.partition().id()} {}

raft::Recovered ReplicaStore::Recover() const {
  raft::Recovered recovered{
      .hard_state = {{record_.term()}, {record_.vote()}},
      .compacted = FromWire(record_.compacted()),
      .applied = {store::DecodeNumber(store_.Get(store::AppliedKey(id_)))},
      .membership = FromWire(record_.membership()),
  };
  raft::LogIndex last = recovered.compacted.index;
  for (auto cursor = store_.Scan(LogRange(last + 1, kEndOfLog), store::Direction::kForward);
       cursor->valid(); cursor->Next()) {
    const raft::Entry entry = EntryAt(*cursor, id_, ++last);
    recovered.entries.push_back({entry.term, raft::SizeOf(entry)});
    if (const auto* membership = std::get_if<raft::Membership>(&entry.payload)) {
      recovered.memberships.push_back({last, *membership});
    }
  }
  CHECK(recovered.compacted.index <= recovered.applied && recovered.applied <= last,
        fmt::format("partition {} has applied entry {}, but its log runs from {} to {}", id_,
                    recovered.applied, recovered.compacted.index, last));
  return recovered;
}

void ReplicaStore::Read(raft::LogIndex first, raft::LogIndex last, std::vector<raft::Entry>& out) {
  const auto cursor = store_.Scan(LogRange(first, last), store::Direction::kForward);
  for (raft::LogIndex index = first; index <= last; ++index, cursor->Next()) {
    out.push_back(EntryAt(*cursor, id_, index));
  }
}

void ReplicaStore::Save(const raft::Effects& effects, store::Batch& batch) {
  if (effects.hard_state) {
    record_.set_term(effects.hard_state->term.value);
    record_.set_vote(effects.hard_state->vote.value);
    SaveRecord(batch);
  }
  if (effects.truncate_from) {
    const store::Range tail = LogRange(*effects.truncate_from, kEndOfLog);
    batch.DeleteRange(tail.begin, tail.end);
  }
  for (const raft::Entry& entry : effects.append) {
    batch.Put(store::LogKey(id_, entry.index.value), ToWire(entry).SerializeAsString());
  }

  for (const raft::Entry& entry : effects.apply) {
    if (const auto* command = std::get_if<raft::Command>(&entry.payload)) {
      batch.Append(**command);
    } else if (const auto* membership = std::get_if<raft::Membership>(&entry.payload)) {
      *record_.mutable_membership() = ToWire(*membership);
      SaveRecord(batch);
    }
  }
  if (!effects.apply.empty()) {
    batch.Put(store::AppliedKey(id_), store::EncodeNumber(effects.apply.back().index.value));
  }
}

void ReplicaStore::CutLog(raft::LogPosition through, store::Batch& batch) {
  const store::Range head = LogRange({record_.compacted().index() + 1}, through.index);
  batch.DeleteRange(head.begin, head.end);
  *record_.mutable_compacted() = ToWire(through);
  SaveRecord(batch);
}

void ReplicaStore::BeginInstall(const raft::SnapshotInfo& snapshot, store::Batch& batch) {
  const store::Range log = LogRange({record_.compacted().index() + 1}, kEndOfLog);
  batch.DeleteRange(log.begin, log.end);
  batch.Put(store::AppliedKey(id_), store::EncodeNumber(snapshot.last.index.value));
  *record_.mutable_compacted() = ToWire(snapshot.last);
  *record_.mutable_membership() = ToWire(snapshot.membership);
  record_.set_installing(true);
  SaveRecord(batch);
}

void ReplicaStore::FinishInstall(store::Batch& batch) {
  record_.set_installing(false);
  SaveRecord(batch);
}

store::Range ReplicaStore::LogRange(raft::LogIndex first, raft::LogIndex last) const {
  return {store::LogKey(id_, first.value), store::LogKey(id_, last.value + 1)};
}

void ReplicaStore::SaveRecord(store::Batch& batch) const {
  batch.Put(store::ReplicaKey(id_), record_.SerializeAsString());
}

}  // namespace roundel::node
