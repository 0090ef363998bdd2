#include "node/catalog/change.h"

#include "base/status.h"
#include "cluster/layout.h"
#include "cluster/level.h"
#include "node/catalog/backup_change.h"
#include "node/catalog/job_change.h"
#include "node/catalog/key_change.h"
#include "node/catalog/policy_change.h"
#include "node/catalog/ring_change.h"
#include "node/catalog/scaling_change.h"
#include "node/catalog/stream_change.h"
#include "node/catalog/table_change.h"
#include "node/catalog/trigger_keeper.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

wire::Reply Changed(wire::Table table) {
  wire::Reply reply;
  *reply.mutable_table() = std::move(table);
  return reply;
}

absl::Status CheckLevelOfIndexes(const google::protobuf::RepeatedPtrField<wire::Index>& indexes,
                                 const cluster::Catalog& known) {
  if (std::ranges::none_of(indexes, &wire::Index::has_vector)) return absl::OkStatus();
  return cluster::NeedsLevel(known.level(), "A vector index");
}

wire::Reply EvaluateCreate(wire::Table table, const cluster::Catalog& known, WallTime now,
                           CatalogEdit& edit) {
  if (cluster::IsBeingLoaded(table)) {
    const absl::Status level = cluster::NeedsLevel(known.level(), "A table's loader");
    if (!level.ok()) return Refused(level);
    table.mutable_recovery()->set_period_seconds(0);
  }
  if (absl::Status status = CheckLevelOfIndexes(table.indexes(), known); !status.ok()) {
    return Refused(status);
  }
  if (absl::Status status = StartTable(table, now, edit); !status.ok()) return Refused(status);
  if (edit.FindTable(table.name())) return ReplyOf(wire::TABLE_EXISTS);
  if (absl::Status room = CheckRoom(1, table.ByteSizeLong(), known); !room.ok())
    return Refused(room);
  StartStream(now, table, edit);
  StartRecovery(table.has_recovery() ? table.recovery().period_seconds()
                                     : known.settings().recovery_period_seconds(),
                table, edit);
  edit.PutTable(table);
  return Changed(std::move(table));
}

wire::Reply EvaluateAlter(const wire::CatalogChange::AlterTable& change,
                          const cluster::Catalog& known, WallTime now, HistoryTime history_time,
                          CatalogEdit& edit) {
  std::optional<wire::Table> table = edit.FindTable(change.table());
  if (!table) return ReplyOf(wire::NO_SUCH_TABLE);
  absl::Status status = CheckLevelOfIndexes(change.add_indexes(), known);
  status.Update(AlterTable(change, now, *table, edit));
  status.Update(AlterStream(change, now, *table, edit));
  status.Update(AlterTimeToLive(change, *table, edit));
  if (status.ok()) status = AlterScaling(change, now, *table);
  if (!status.ok()) return Refused(status);
  if (auto refusal = AlterRecovery(change, history_time, *table, edit)) return *std::move(refusal);
  if (auto refusal = AlterPolicy(change, *table, edit)) return *std::move(refusal);
  if (change.finish_loading()) {
    EndRestore(*table, edit);
    if (!change.has_recovery_period_seconds()) {
      StartRecovery(known.settings().recovery_period_seconds(), *table, edit);
    }
    edit.RaiseFence();
  }
  // A full catalog still takes the changes that lead to making room.
  if (AddsToScaling(change) || !change.add_indexes().empty() || !change.add_tags().empty() ||
      change.has_enable_stream() || !change.set_policy().document().empty()) {
    if (absl::Status room = CheckRoom(0, change.ByteSizeLong(), known); !room.ok())
      return Refused(room);
  }
  edit.PutTable(*table);
  return Changed(*std::move(table));
}

wire::Reply EvaluateDelete(const std::string& name, CatalogEdit& edit) {
  std::optional<wire::Table> table = edit.FindTable(name);
  if (!table) return ReplyOf(wire::NO_SUCH_TABLE);
  if (table->deletion_protection()) {
    return ReplyOf(wire::INVALID,
                   "Resource cannot be deleted as it is currently protected against deletion. "
                   "Disable deletion protection first.");
  }
  if (absl::Status free = CheckNotCaptured(*table); !free.ok()) return Refused(free);
  if (table->has_rewind()) return ReplyOf(wire::IN_USE, "Table is being rewound: " + name);
  if (HasPhasedBuild(*table)) {
    return ReplyOf(wire::IN_USE,
                   "Attempt to change a resource which is still in use: Cannot delete table while "
                   "indexes are being created, updated, or deleted.");
  }
  if (table->restore().in_progress()) {
    EndRestore(*table, edit);
    // Half a table is not worth keeping.
    StopRecovery(*table, edit);
  }
  if (!table->deleting()) {
    table->set_deleting(true);
    edit.RaiseFence();
    edit.PutTable(*table);
  }
  return Changed(*std::move(table));
}

wire::Reply EvaluateSettings(const wire::CatalogChange::ChangeSettings& change, CatalogEdit& edit) {
  wire::Cluster cluster = edit.cluster();
  *cluster.mutable_settings() = cluster::Changed(cluster.settings(), change);
  if (cluster.settings().read_unit_bytes() == 0)
    return ReplyOf(wire::INVALID, "A read unit cannot be empty");
  edit.PutCluster(cluster);
  return {};
}

// Only the first step. The RingManager raises the level once every member's folder is ready for it.
wire::Reply EvaluateRaiseLevel(uint32_t level, CatalogEdit& edit) {
  if (level > cluster::kHighestLevel) {
    return ReplyOf(wire::INVALID, "The node that leads the catalog runs an older release");
  }
  wire::Cluster cluster = edit.cluster();
  if (level <= std::max(cluster.level(), cluster.next_level())) return {};
  cluster.set_next_level(level);
  edit.PutCluster(cluster);
  return {};
}

// As from a router of a later release. To make the rest of such a change would be a false success.
bool HasUnknownFields(const wire::CatalogChange& change) {
  wire::CatalogChange known = change;
  known.DiscardUnknownFields();
  return known.ByteSizeLong() != change.ByteSizeLong();
}

}  // namespace

wire::Reply Refused(const absl::Status& refusal) {
  wire::Outcome outcome = wire::INVALID;
  if (absl::IsFailedPrecondition(refusal)) outcome = wire::IN_USE;
  if (absl::IsResourceExhausted(refusal)) outcome = wire::LIMIT_EXCEEDED;
  if (absl::IsNotFound(refusal)) outcome = wire::NO_SUCH_INDEX;
  return ReplyOf(outcome, std::string(MessageOf(refusal)));
}

absl::Status CheckRoom(size_t more_tables, size_t more_bytes, const cluster::Catalog& known) {
  if (more_tables > 0 && known.tables().size() + more_tables > kMaxTables) {
    return absl::ResourceExhaustedError(fmt::format(
        "Subscriber limit exceeded: A cluster holds at most {} tables and backups", kMaxTables));
  }
  size_t bytes = more_bytes;
  for (const auto& [name, table] : known.tables()) bytes += table->entry.ByteSizeLong();
  if (bytes <= kMaxCatalogBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format(
      "Subscriber limit exceeded: The definitions and tags of all tables may take {} bytes",
      kMaxCatalogBytes));
}

wire::Reply EvaluateChange(const wire::CatalogChange& change, const cluster::Catalog& known,
                           WallTime now, HistoryTime history_time, CatalogEdit& edit) {
  switch (HasUnknownFields(change) ? wire::CatalogChange::KIND_NOT_SET : change.kind_case()) {
    case wire::CatalogChange::kCreateTable:
      return EvaluateCreate(change.create_table(), known, now, edit);
    case wire::CatalogChange::kAlterTable:
      return EvaluateAlter(change.alter_table(), known, now, history_time, edit);
    case wire::CatalogChange::kDeleteTable:
      return EvaluateDelete(change.delete_table(), edit);
    case wire::CatalogChange::kCreateBackups:
      return EvaluateBackups(change.create_backups(), known, now, edit);
    case wire::CatalogChange::kDeleteBackup:
      return EvaluateBackupDeletion(change.delete_backup(), edit);
    case wire::CatalogChange::kRestoreTable:
      return EvaluateRestore(change.restore_table(), known, now, history_time, edit);
    case wire::CatalogChange::kRewindTables:
      if (auto refusal = RefusalToCopy(known)) return *std::move(refusal);
      return EvaluateRewind(change.rewind_tables(), history_time, edit);
    case wire::CatalogChange::kChangeSettings:
      return EvaluateSettings(change.change_settings(), edit);
    case wire::CatalogChange::kAddKey:
      return EvaluateAddKey(change.add_key(), now, edit);
    case wire::CatalogChange::kRevokeKey:
      return EvaluateRevokeKey(change.revoke_key(), now, edit);
    case wire::CatalogChange::kDecommission:
      return EvaluateDecommission(change.decommission(), edit);
    case wire::CatalogChange::kEndMove:
      return EvaluateEndMove(change.end_move(), edit);
    case wire::CatalogChange::kBeginSplit:
      return EvaluateBeginSplit({change.begin_split()}, edit);
    case wire::CatalogChange::kEndSplit:
      return EvaluateEndSplit(change.end_split(), now, edit);
    case wire::CatalogChange::kRebuildReplica:
      return EvaluateRebuild(change.rebuild_replica(), edit);
    case wire::CatalogChange::kRaiseLevel:
      return EvaluateRaiseLevel(change.raise_level(), edit);
    case wire::CatalogChange::kJobChange:
      return EvaluateJobChange(change.job_change(), known, now, history_time, edit);
    case wire::CatalogChange::kCreateTrigger:
      return EvaluateCreateTrigger(change.create_trigger(), known, now, edit);
    case wire::CatalogChange::kDeleteTrigger:
      return EvaluateDeleteTrigger(change.delete_trigger(), edit);
    case wire::CatalogChange::KIND_NOT_SET:
      break;
  }
  return ReplyOf(wire::INVALID, "this node's release does not support the change");
}

}  // namespace roundel::node
