#include "node/replica/replica_store.h"

#include <limits>

#include "base/check.h"
#include "cluster/catalog.h"
#include "cluster/layout.h"
#include "node/replica/owned_data.h"
#include "node/replica/raft_codec.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

constexpr raft::LogIndex kEndOfLog{std::numeric_limits<uint64_t>::max() - 1};

// Stream records and index deliveries are ordered by log index, so a successor's log begins beyond
// any index that the lost replicas can have reached.
constexpr int kEntriesPerEraBits = 40;

wire::ReplicaRecord NewRecord(const wire::Partition& group, uint64_t replica) {
  wire::ReplicaRecord record;
  record.set_replica(replica);
  *record.mutable_partition() = group;
  return record;
}

wire::Membership AllVoting(const wire::Partition& group) {
  raft::Membership voters;
  for (const wire::Placement& voter : group.replicas()) {
    voters.push_back({{voter.replica()}, {voter.node()}});
  }
  return ToWire(voters);
}

// Reads the entry under the cursor, which must be the one at `index`.
raft::Entry EntryAt(const store::Cursor& cursor, PartitionId id, raft::LogIndex index) {
  CHECK(cursor.valid() && cursor.key() == store::LogKey(id, index.value),
        fmt::format("the log of partition {} lacks entry {}", id, index));
  return FromWire(store::Decode<wire::Entry>(cursor.value()), index);
}

}  // namespace

std::optional<wire::Partition> ChildIn(PartitionId parent, std::string_view changes) {
  ByteReader reader(changes);
  const auto kind = static_cast<store::Batch::Kind>(reader.Byte());
  const std::string_view key = reader.Sized();
  constexpr size_t kShardAt = 2 + sizeof(PartitionId);
  if (kind != store::Batch::Kind::kPut || key.size() != kShardAt + sizeof(uint64_t) ||
      key != store::SplitKey(parent, ByteReader(key.substr(kShardAt)).Fixed64())) {
    return std::nullopt;
  }
  return store::Decode<wire::SplitRecord>(reader.Sized()).child();
}

void ReplicaStore::Bootstrap(const wire::Partition& group, const wire::Placement& placement,
                             store::Batch& batch) {
  wire::ReplicaRecord record = NewRecord(group, placement.replica());
  *record.mutable_membership() = AllVoting(group);
  batch.Put(store::ReplicaKey({group.id()}), record.SerializeAsString());
}

void ReplicaStore::Join(const wire::Partition& group, uint64_t replica, store::Batch& batch) {
  batch.Put(store::ReplicaKey({group.id()}), NewRecord(group, replica).SerializeAsString());
}

std::optional<wire::ReplicaRecord> ReplicaStore::Load(const store::Reader& store, PartitionId id) {
  const std::optional<std::string> row = store.Get(store::ReplicaKey(id));
  if (!row) return std::nullopt;
  return store::Decode<wire::ReplicaRecord>(row);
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
    const std::string key = store::LogKey(id_, entry.index.value);
    if (const auto* command = std::get_if<raft::Command>(&entry.payload)) {
      batch.Put(key, EntryHead(entry.term, (*command)->size()), **command);
    } else {
      batch.Put(key, ToWire(entry).SerializeAsString());
    }
  }
}

void ReplicaStore::Apply(std::span<const raft::Entry> entries, store::Batch& batch) {
  for (const raft::Entry& entry : entries) {
    if (const auto* command = std::get_if<raft::Command>(&entry.payload)) {
      batch.Append(**command);
      if (const auto child = ChildIn(id_, **command)) ApplySplit(*child, entry.term, batch);
    } else if (const auto* membership = std::get_if<raft::Membership>(&entry.payload)) {
      *record_.mutable_membership() = ToWire(*membership);
      SaveRecord(batch);
    }
  }
  if (!entries.empty()) {
    batch.Put(store::AppliedKey(id_), store::EncodeNumber(entries.back().index.value));
  }
}

// A leader splits only a group whose members are the planned ones, and a later member gets a
// snapshot from after the split. So the child has a place on this node.
void ReplicaStore::ApplySplit(const wire::Partition& child, raft::Term term, store::Batch& batch) {
  const auto& members = record_.membership().members();
  const auto self =
      std::ranges::find(members, record_.replica(), &wire::Membership::Member::replica);
  const wire::Placement* placement =
      self != members.end() ? cluster::PlacementOn(child, {self->node()}) : nullptr;
  CHECK(placement != nullptr, fmt::format("the child of partition {} is not planned here", id_));
  SplitOff(child, placement->replica(), {term, {child.birth().index()}}, batch);
}

// An item's version is a log index, so the child's log goes on where the parent's was.
void ReplicaStore::SplitOff(const wire::Partition& child, uint64_t replica, raft::LogPosition start,
                            store::Batch& batch) {
  record_.mutable_partition()->set_last_token(child.first_token() - 1);
  SaveRecord(batch);

  wire::ReplicaRecord born = NewRecord(child, replica);
  born.set_term(start.term.value);
  *born.mutable_compacted() = ToWire(start);
  *born.mutable_membership() = AllVoting(child);
  batch.Put(store::ReplicaKey({child.id()}), born.SerializeAsString());
  batch.Put(store::AppliedKey({child.id()}), store::EncodeNumber(start.index.value));
}

void ReplicaStore::CutLog(raft::LogPosition through, store::Batch& batch) {
  const store::Range head = LogRange({record_.compacted().index() + 1}, through.index);
  batch.DeleteRange(head.begin, head.end);
  *record_.mutable_compacted() = ToWire(through);
  SaveRecord(batch);
}

void ReplicaStore::BeginInstall(const raft::SnapshotInfo& snapshot, Token last,
                                store::Batch& batch) {
  const store::Range log = LogRange({record_.compacted().index() + 1}, kEndOfLog);
  batch.DeleteRange(log.begin, log.end);
  batch.Put(store::AppliedKey(id_), store::EncodeNumber(snapshot.last.index.value));
  *record_.mutable_compacted() = ToWire(snapshot.last);
  *record_.mutable_membership() = ToWire(snapshot.membership);
  record_.mutable_partition()->set_last_token(last.value);
  record_.set_installing(true);
  SaveRecord(batch);
}

void ReplicaStore::FinishInstall(store::Batch& batch) {
  record_.set_installing(false);
  SaveRecord(batch);
}

void ReplicaStore::MarkDiverged(store::Batch& batch) {
  record_.set_diverged(true);
  SaveRecord(batch);
}

bool ReplicaStore::ApplyWholeLog(store::Batch& batch) {
  // The lost replicas may have committed any of these.
  const raft::Recovered log = Recover();
  std::vector<raft::Entry> unapplied;
  Read(log.applied + 1, log.compacted.index + log.entries.size(), unapplied);
  // The recovery has decided what becomes of a split.
  const size_t splits = std::erase_if(unapplied, [this](const raft::Entry& entry) {
    const auto* command = std::get_if<raft::Command>(&entry.payload);
    return command != nullptr && ChildIn(id_, **command);
  });
  Apply(unapplied, batch);
  return splits > 0;
}

void ReplicaStore::Restart(const wire::Partition& group, store::Batch& batch) {
  const uint64_t era = cluster::EraOf(group.epoch());
  const raft::LogPosition era_start{{era << cluster::kEraBits}, {era << kEntriesPerEraBits}};
  const store::Range entries = LogRange({}, kEndOfLog);
  batch.DeleteRange(entries.begin, entries.end);
  batch.Put(store::AppliedKey(id_), store::EncodeNumber(era_start.index.value));
  record_ = NewRecord(group, group.successor());
  record_.set_term(era_start.term.value);
  *record_.mutable_compacted() = ToWire(era_start);
  *record_.mutable_membership() = AllVoting(group);
  SaveRecord(batch);
}

void ReplicaStore::Erase(store::Batch& batch) const {
  DeleteOwnedRows(store_, record_.partition(), batch);
  EraseLog(batch);
}

void ReplicaStore::Disband(store::Batch& batch) const {
  const store::Range own = store::Prefixed(store::PartitionPrefix(id_));
  batch.DeleteRange(own.begin, own.end);
  EraseLog(batch);
}

void ReplicaStore::EraseLog(store::Batch& batch) const {
  for (const store::Range& range :
       {store::Prefixed(store::StagingPrefix(id_)), LogRange({}, kEndOfLog)}) {
    batch.DeleteRange(range.begin, range.end);
  }
  batch.Delete(store::AppliedKey(id_));
  batch.Delete(store::ReplicaKey(id_));
}

store::Range ReplicaStore::LogRange(raft::LogIndex first, raft::LogIndex last) const {
  return {store::LogKey(id_, first.value), store::LogKey(id_, last.value + 1)};
}

void ReplicaStore::SaveRecord(store::Batch& batch) const {
  batch.Put(store::ReplicaKey(id_), record_.SerializeAsString());
}

}  // namespace roundel::node
