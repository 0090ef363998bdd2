#include "node/catalog/trigger_keeper.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cluster/job.h"
#include "cluster/streams.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

using cluster::Shard;
using cluster::ShardNumber;

// A lease's id is the index of the log entry that grants it times this, plus its place there.
constexpr uint64_t kLeasesPerEntry = 1000;

// Null once the stream is gone.
const wire::Stream* StreamOf(const wire::Trigger& trigger, const cluster::Catalog& catalog) {
  const cluster::Table* table = catalog.FindTable(TableId{trigger.stream()});
  return table != nullptr ? table->FindStream({trigger.stream()}) : nullptr;
}

// Whether the copy has every change that has been proposed.
bool IsLatestCopy(const cluster::Catalog& catalog, const Leadership& leadership) {
  return CatalogEdit(leadership).version() == catalog.version() + 1;
}

wire::Reply ReplyWithTrigger(const wire::Trigger& trigger) {
  wire::Reply reply;
  *reply.mutable_trigger() = trigger;
  return reply;
}

void PutStart(const wire::CreateTrigger& create, uint64_t trigger, const cluster::Shards& shards,
              store::Batch& batch) {
  std::map<ShardNumber, wire::ShardLease> rows;
  for (const wire::Checkpoint& start : create.start()) {
    *rows[{start.shard()}].mutable_checkpoint() = start;
    const Shard* shard = shards.Find({start.shard()});
    while (shard != nullptr && (shard = shards.Find(shard->parent)) != nullptr) {
      rows[shard->number].mutable_checkpoint()->set_finished(true);
    }
  }
  for (const auto& [shard, row] : rows) {
    batch.Put(store::CatalogLeaseKey(trigger, shard.value), row.SerializeAsString());
  }
}

void RemoveTrigger(uint64_t id, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  cluster.mutable_triggers()->erase(std::ranges::find(cluster.triggers(), id, &wire::Trigger::id));
  edit.PutCluster(cluster);
  const store::Range rows = store::Prefixed(store::CatalogTriggerPrefix(id));
  edit.rows().DeleteRange(rows.begin, rows.end);
}

uint64_t TriggerIn(const wire::Request& request) {
  if (request.has_lease_shards()) return request.lease_shards().trigger();
  if (request.has_save_checkpoint()) return request.save_checkpoint().trigger();
  return request.describe_trigger().trigger();
}

}  // namespace

wire::Reply EvaluateCreateTrigger(const wire::CreateTrigger& create, const cluster::Catalog& known,
                                  WallTime now, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  wire::Trigger trigger = create.trigger();
  if (const wire::Trigger* old = cluster::FindTrigger(cluster, trigger.table(), trigger.name())) {
    return ReplyWithTrigger(*old);
  }
  if (cluster.triggers_size() >= kMaxTriggers ||
      std::ranges::count(cluster.triggers(), trigger.table(), &wire::Trigger::table) >=
          kMaxTriggersOfTable) {
    return ReplyOf(wire::LIMIT_EXCEEDED,
                   fmt::format("Subscriber limit exceeded: A table has at most {} triggers, and a "
                               "cluster {}",
                               kMaxTriggersOfTable, kMaxTriggers));
  }
  trigger.set_id(edit.NewId());
  trigger.set_created_unix_millis(UnixMillis(now));
  *cluster.add_triggers() = trigger;
  edit.PutCluster(cluster);
  PutStart(create, trigger.id(), known.shards(), edit.rows());
  return ReplyWithTrigger(trigger);
}

wire::Reply EvaluateDeleteTrigger(const wire::Trigger& named, CatalogEdit& edit) {
  const wire::Cluster cluster = edit.cluster();
  const wire::Trigger* trigger = cluster::FindTrigger(cluster, named.table(), named.name());
  if (trigger == nullptr) return ReplyOf(wire::NO_SUCH_TABLE);
  RemoveTrigger(trigger->id(), edit);
  return {};
}

void RetireTriggers(const cluster::Catalog& catalog, Leadership& leadership) {
  for (const wire::Trigger& trigger : catalog.cluster().triggers()) {
    if (StreamOf(trigger, catalog) != nullptr || !IsLatestCopy(catalog, leadership)) continue;
    CatalogEdit edit(leadership);
    RemoveTrigger(trigger.id(), edit);
    leadership.Propose(std::move(edit).Finish(), nullptr);
  }
}

// One trigger's rows, as they will be once all that is proposed is applied.
class TriggerKeeper::Rows {
 public:
  // The catalog must have the trigger's stream.
  Rows(const wire::Trigger& trigger, const cluster::Catalog& catalog, const Leadership& leadership)
      : trigger_(trigger.id()),
        catalog_(catalog),
        table_(*catalog.FindTable(TableId{trigger.stream()})),
        stream_(*StreamOf(trigger, catalog)),
        leadership_(leadership) {}

  wire::ShardLease Get(ShardNumber shard) const {
    auto row = store::Decode<wire::ShardLease>(
        leadership_.Latest(store::CatalogLeaseKey(trigger_, shard.value)));
    row.mutable_checkpoint()->set_shard(shard.value);
    return row;
  }
  // Get does not show it.
  void Put(const wire::ShardLease& row) {
    changes_.Put(store::CatalogLeaseKey(trigger_, row.checkpoint().shard()),
                 row.SerializeAsString());
  }
  // Zero if this entry has no more to give.
  uint64_t NewLeaseId() {
    if (granted_ == kLeasesPerEntry) return 0;
    return (leadership_.next_index().value * kLeasesPerEntry) + granted_++;
  }

  // For each of the stream's shards.
  std::map<ShardNumber, wire::ShardLease> All() const {
    std::map<ShardNumber, wire::ShardLease> rows;
    for (const auto& [number, shard] : catalog_.shards().all()) {
      if (Has(number)) rows[number] = Get(number);
    }
    return rows;
  }
  // Those of them that are to be read now: each is not finished, and its parent is.
  std::vector<wire::ShardLease> Ready(const std::map<ShardNumber, wire::ShardLease>& all) const {
    std::vector<wire::ShardLease> ready;
    for (const auto& [number, row] : all) {
      const Shard& shard = *catalog_.shards().Find(number);
      const auto parent = all.find(shard.parent);
      const bool orphan = parent == all.end();
      if (row.checkpoint().finished() || !(orphan || parent->second.checkpoint().finished()))
        continue;
      ready.push_back(row);
      // So that its reader notices if its first records have been trimmed.
      const bool untouched = row.checkpoint().position() == 0 && row.checkpoint().gaps() == 0;
      if (untouched && !orphan && parent->second.checkpoint().position() != 0) {
        ready.back().mutable_checkpoint()->set_position(shard.start());
      }
    }
    return ready;
  }
  // Whether the shard, which must be one of the stream's, may be getting its last records.
  bool IsClosing(ShardNumber shard) const {
    return catalog_.shards().Find(shard)->split() || table_.HasEnded(stream_, catalog_.version());
  }

  store::Batch Finish() && { return std::move(changes_); }

 private:
  bool Has(ShardNumber shard) const {
    return cluster::FindShard(catalog_, table_, stream_, shard) != nullptr;
  }

  const uint64_t trigger_;
  const cluster::Catalog& catalog_;
  const cluster::Table& table_;
  const wire::Stream& stream_;
  const Leadership& leadership_;
  store::Batch changes_;
  uint64_t granted_ = 0;
};

WriteResult TriggerKeeper::Serve(const wire::Request& request, const cluster::Catalog& catalog,
                                 Instant now, const Leadership& leadership) {
  // Or else it could write a row of a trigger that is being deleted.
  if (!IsLatestCopy(catalog, leadership)) return {ReplyOf(wire::NOT_READY)};
  const wire::Trigger* trigger = cluster::FindTrigger(catalog.cluster(), TriggerIn(request));
  if (trigger == nullptr || StreamOf(*trigger, catalog) == nullptr) {
    return {ReplyOf(wire::NO_SUCH_TABLE)};
  }
  Rows rows(*trigger, catalog, leadership);
  if (request.has_describe_trigger()) return {Describe(trigger->id(), rows)};
  wire::Reply reply = request.has_lease_shards() ? Lease(request.lease_shards(), now, rows)
                                                 : Save(request.save_checkpoint(), rows);
  store::Batch changes = std::move(rows).Finish();
  if (changes.empty()) return {std::move(reply)};
  return {std::move(reply), std::move(changes)};
}

void TriggerKeeper::Expire(Instant now) {
  for (auto& [trigger, copies] : copies_) {
    std::erase_if(
        copies, [now](const auto& copy) { return now - copy.second.heard > cluster::kLeaseTime; });
  }
  std::erase_if(copies_, [](const auto& trigger) { return trigger.second.empty(); });
}

// The shares add up to `shards`, and differ by one at most.
size_t TriggerKeeper::ShareOf(uint64_t copy, const Copies& copies, size_t shards) {
  if (copies.at(copy).leaving) return 0;
  size_t others = 0;
  size_t rank = 0;
  for (const auto& [id, other] : copies) {
    if (other.leaving || id == copy) continue;
    ++others;
    if (id < copy) ++rank;
  }
  return (shards + others - rank) / (others + 1);
}

wire::Reply TriggerKeeper::Lease(const wire::LeaseShards& ask, Instant now, Rows& rows) {
  Copies& copies = copies_[ask.trigger()];
  if (!copies.contains(ask.copy()) && copies.size() >= kMaxCopiesOfTrigger) {
    return ReplyOf(wire::LIMIT_EXCEEDED,
                   fmt::format("Subscriber limit exceeded: A trigger has at most {} copies",
                               kMaxCopiesOfTrigger));
  }
  copies[ask.copy()] = {ask.copy_name(), now, ask.leaving()};
  // The last leader may have renewed any lease just before this one began.
  const bool knows_all_copies = now - leading_since_ > cluster::kLeaseTime;

  wire::Reply reply;
  wire::TriggerState& state = *reply.mutable_trigger_state();
  std::vector<wire::ShardLease> ready = rows.Ready(rows.All());
  state.set_ended(ready.empty());
  const auto share = static_cast<int>(ShareOf(ask.copy(), copies, ready.size()));
  for (wire::ShardLease& row : ready) {
    if (row.copy() != ask.copy()) continue;
    if (std::ranges::count(ask.release(), row.id()) > 0) {
      row.clear_id();
      row.clear_copy();
      rows.Put(row);
    } else {
      row.set_surplus(state.leases_size() >= share);
      *state.add_leases() = row;
    }
  }
  for (wire::ShardLease& row : ready) {
    const bool free = row.copy() == 0 || (knows_all_copies && !copies.contains(row.copy()));
    if (!free || state.leases_size() >= share) continue;
    row.set_id(rows.NewLeaseId());
    if (row.id() == 0) break;
    row.set_copy(ask.copy());
    rows.Put(row);
    *state.add_leases() = row;
  }
  if (ask.leaving() && state.leases().empty()) copies.erase(ask.copy());
  return reply;
}

wire::Reply TriggerKeeper::Save(const wire::SaveCheckpoint& save, Rows& rows) {
  const wire::Checkpoint& next = save.checkpoint();
  wire::ShardLease row = rows.Get({next.shard()});
  if (row.id() == 0 || row.id() != save.lease()) {
    return ReplyOf(wire::IN_USE, "The copy has lost its lease of this shard");
  }
  if (next.finished() && !rows.IsClosing({next.shard()})) {
    return ReplyOf(wire::INVALID, "A shard that is open cannot be finished");
  }
  // After a gap, the position begins again at zero.
  const wire::Checkpoint& last = row.checkpoint();
  const bool late =
      std::pair(next.gaps(), next.position()) < std::pair(last.gaps(), last.position());
  if (late || last.finished()) return {};
  *row.mutable_checkpoint() = next;
  rows.Put(row);
  return {};
}

wire::Reply TriggerKeeper::Describe(uint64_t trigger, const Rows& rows) {
  wire::Reply reply;
  wire::TriggerState& state = *reply.mutable_trigger_state();
  const std::map<ShardNumber, wire::ShardLease> all = rows.All();
  for (const auto& [shard, row] : all) {
    state.set_records_given_up(state.records_given_up() + row.checkpoint().records_given_up());
    state.set_gaps(state.gaps() + row.checkpoint().gaps());
  }
  for (wire::ShardLease& row : rows.Ready(all)) *state.add_leases() = std::move(row);
  for (const auto& [id, copy] : copies_[trigger]) state.add_copies(copy.name);
  return reply;
}

}  // namespace roundel::node
