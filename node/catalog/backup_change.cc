#include "node/catalog/backup_change.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "node/catalog/change.h"
#include "node/catalog/table_change.h"
#include "node/replica/call.h"

namespace roundel::node {
namespace {

constexpr Duration kTemporaryBackupLife = 24h;

// Why a backup of the table cannot begin, if it cannot.
std::optional<wire::Reply> RefusalToCapture(std::string_view name,
                                            const std::optional<wire::Table>& table) {
  if (!table) return ReplyOf(wire::NO_SUCH_TABLE, fmt::format("Table not found: {}", name));
  if (table->deleting() || table->restore().in_progress()) {
    return ReplyOf(wire::IN_USE, fmt::format("Table is being {}: {}",
                                             table->deleting() ? "deleted" : "restored", name));
  }
  if (table->has_rewind()) {
    return ReplyOf(wire::IN_USE, fmt::format("Table is being rewound: {}", name));
  }
  if (std::cmp_less(table->captures_size(), cluster::kMaxCaptures)) return std::nullopt;
  return ReplyOf(
      wire::LIMIT_EXCEEDED,
      fmt::format("Subscriber limit exceeded: At most {} backups of {} can be created at "
                  "one time",
                  cluster::kMaxCaptures, name));
}

// With only the keys, and the table as it is.
wire::Table BackupEntryOf(const wire::Table& source) {
  wire::Table entry;
  *entry.mutable_partition_key() = source.partition_key();
  if (source.has_sort_key()) *entry.mutable_sort_key() = source.sort_key();

  wire::Table& kept = *entry.mutable_backup()->mutable_source() = source;
  kept.clear_deleting();
  kept.clear_dropped_histories();
  if (cluster::HasRecovery(source)) {
    kept.mutable_recovery()->Clear();
    kept.mutable_recovery()->set_period_seconds(source.recovery().period_seconds());
  }
  kept.clear_captures();
  kept.clear_restore();
  kept.clear_streams();
  kept.clear_indexes();
  for (const wire::Stream& stream : source.streams()) {
    if (stream.until() == 0) *kept.add_streams() = stream;
  }
  for (const wire::Index& index : source.indexes()) {
    if (index.state() != wire::Index::DELETING) *kept.add_indexes() = index;
  }
  return entry;
}

wire::Table NewBackupOf(const wire::Table& source, const wire::CatalogChange::CreateBackups& change,
                        WallTime now, CatalogEdit& edit) {
  wire::Table entry = BackupEntryOf(source);
  entry.set_id(edit.NewId());
  entry.set_created_unix_millis(UnixMillis(now));
  entry.set_name(cluster::BackupName(source.name(), entry.created_unix_millis(), {entry.id()}));
  entry.mutable_backup()->set_name(change.name());
  if (change.temporary()) {
    entry.mutable_backup()->set_expires_unix_millis(UnixMillis(now + kTemporaryBackupLife));
  }
  return entry;
}

// Why the backup is not available, if it is not.
std::optional<wire::Reply> RefusalToUse(std::string_view name,
                                        const std::optional<wire::Table>& entry) {
  if (!entry || !entry->has_backup() || entry->deleting()) {
    return ReplyOf(wire::NO_SUCH_TABLE, fmt::format("Backup not found: {}", name));
  }
  if (entry->backup().available()) return std::nullopt;
  return ReplyOf(wire::IN_USE, fmt::format("Backup is being created: {}", name));
}

wire::Reply ReplyWith(wire::Outcome outcome, wire::Table table) {
  wire::Reply reply = ReplyOf(outcome);
  *reply.mutable_table() = std::move(table);
  return reply;
}

// The fence keeps a leader with an older catalog from copying any more.
void EndCapture(const wire::Table& entry, CatalogEdit& edit) {
  std::optional<wire::Table> source = edit.FindTable(entry.backup().source().name());
  CHECK(source.has_value(), "a table went while it was being backed up");
  auto& captures = *source->mutable_captures();
  captures.erase(std::ranges::find(captures, entry.id(), &wire::Capture::backup));
  edit.NextVersion();
  edit.PutTable(*source);
  edit.RaiseFence();
}

void PutAvailable(const wire::Measures::Part& total, wire::Table& entry, CatalogEdit& edit) {
  wire::Backup& backup = *entry.mutable_backup();
  backup.set_available(true);
  backup.set_item_count(total.count());
  backup.set_bytes(total.bytes());
  edit.PutTable(entry);
}

// Keeps the backup for as long as `target`, which is yet to be put, is filled from it.
std::optional<wire::Reply> HoldBackup(wire::Table& target, CatalogEdit& edit) {
  wire::Restore& restore = *target.mutable_restore();
  std::optional<wire::Table> entry = edit.FindTable(restore.backup_name());
  if (auto refusal = RefusalToUse(restore.backup_name(), entry)) return refusal;
  restore.set_backup(entry->id());
  restore.set_backup_unix_millis(entry->created_unix_millis());
  entry->mutable_backup()->set_restores(entry->backup().restores() + 1);
  edit.PutTable(*entry);
  return std::nullopt;
}

void ReleaseBackup(const wire::Table& target, CatalogEdit& edit) {
  std::optional<wire::Table> entry = edit.FindTable(target.restore().backup_name());
  CHECK(entry.has_value(), "a backup went while it was being restored");
  entry->mutable_backup()->set_restores(entry->backup().restores() - 1);
  edit.PutTable(*entry);
}

}  // namespace

std::optional<wire::Reply> RefusalToCopy(const cluster::Catalog& known) {
  for (const wire::Member& member : known.cluster().members()) {
    if (!member.disk_full() || member.dead()) continue;
    return ReplyOf(wire::DISK_FULL,
                   fmt::format("The disk of node {} is nearly full, and has no room for a copy. "
                               "Free some space, or add nodes",
                               member.address()));
  }
  return std::nullopt;
}

wire::Reply EvaluateBackups(const wire::CatalogChange::CreateBackups& change,
                            const cluster::Catalog& known, WallTime now, CatalogEdit& edit) {
  if (auto refusal = RefusalToCopy(known)) return *std::move(refusal);
  std::vector<std::pair<wire::Table, wire::Table>> pairs;
  size_t bytes = 0;
  for (const std::string& name : change.tables()) {
    const std::optional<wire::Table> source = edit.FindTable(name);
    if (auto refusal = RefusalToCapture(name, source)) return *std::move(refusal);
    bytes +=
        pairs.emplace_back(*source, NewBackupOf(*source, change, now, edit)).second.ByteSizeLong();
  }
  if (absl::Status room = CheckRoom(pairs.size(), bytes, known); !room.ok()) return Refused(room);

  wire::Reply reply;
  const uint64_t cut = edit.version();
  for (auto& [source, backup] : pairs) {
    wire::Capture& capture = *source.add_captures();
    capture.set_backup(backup.id());
    capture.set_cut(cut);
    edit.PutTable(source);
    edit.NextVersion();
    edit.PutTable(backup);
    edit.NextVersion();
    *reply.mutable_catalog_update()->add_tables() = backup;
  }
  edit.RaiseFence();
  return reply;
}

wire::Reply EvaluateBackupDeletion(const std::string& name, CatalogEdit& edit) {
  std::optional<wire::Table> entry = edit.FindTable(name);
  const bool creating = entry && entry->has_backup() && cluster::IsBeingFilled(*entry);
  if (auto refusal = RefusalToUse(name, entry); refusal && !creating) return *std::move(refusal);
  if (entry->backup().restores() > 0 || !entry->recovery().pins().empty()) {
    return ReplyOf(wire::IN_USE, fmt::format("Backup is being used to restore a table: {}", name));
  }
  entry->set_deleting(true);
  edit.PutTable(*entry);
  if (creating) EndCapture(*entry, edit);
  edit.RaiseFence();
  return ReplyWith(wire::OK, *std::move(entry));
}

wire::Reply EvaluateRestore(wire::Table table, const cluster::Catalog& known, WallTime now,
                            HistoryTime history_time, CatalogEdit& edit) {
  if (auto refusal = RefusalToCopy(known)) return *std::move(refusal);
  if (auto namesake = edit.FindTable(table.name())) {
    return ReplyWith(wire::TABLE_EXISTS, *std::move(namesake));
  }
  absl::Status status = StartTable(table, now, edit);
  status.Update(CheckRoom(1, table.ByteSizeLong(), known));
  if (!status.ok()) return Refused(status);

  const auto refusal = table.restore().source_name().empty() ? HoldBackup(table, edit)
                                                             : PinSource(table, history_time, edit);
  if (refusal) return *refusal;
  table.mutable_restore()->set_in_progress(true);
  edit.NextVersion();
  edit.PutTable(table);
  edit.RaiseFence();
  return ReplyWith(wire::OK, std::move(table));
}

absl::Status CheckNotCaptured(const wire::Table& table) {
  if (table.captures().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "Attempt to change a resource which is still in use: Table is being backed up: {}",
      table.name()));
}

void EndRestore(wire::Table& table, CatalogEdit& edit) {
  if (table.restore().has_time_unix_micros()) {
    UnpinSource(table, edit);
  } else {
    ReleaseBackup(table, edit);
  }
  edit.NextVersion();
  table.mutable_restore()->set_in_progress(false);
}

void FinishCopy(const std::string& name, const wire::Measures::Part& total,
                Leadership& leadership) {
  CatalogEdit edit(leadership);
  std::optional<wire::Table> entry = edit.FindTable(name);
  if (!entry || entry->id() != total.id() || !cluster::IsBeingFilled(*entry)) return;
  if (entry->has_backup()) {
    PutAvailable(total, *entry, edit);
    EndCapture(*entry, edit);
  } else {
    EndRestore(*entry, edit);
    StartRecovery(edit.cluster().settings().recovery_period_seconds(), *entry, edit);
    edit.PutTable(*entry);
  }
  leadership.Propose(std::move(edit).Finish(), nullptr);
}

void KeepDeletedTable(const wire::Table& table, const wire::Measures::Part& total,
                      cluster::Stamp now, CatalogEdit& edit) {
  wire::Table entry = BackupEntryOf(table);
  entry.set_id(table.id());
  entry.set_name(cluster::NameWhenDeleted(table));
  // Rounded up, since it is the end of the window.
  entry.set_created_unix_millis((now / 1000) + 1);
  *entry.mutable_recovery() = table.recovery();
  SettleRecovery(table.version(), now, entry);
  entry.mutable_backup()->set_name(table.name() + "$DeletedTableBackup");
  entry.mutable_backup()->set_expires_unix_millis(
      entry.created_unix_millis() + (int64_t{1000} * table.recovery().period_seconds()));
  PutAvailable(total, entry, edit);
  edit.NextVersion();
}

void RetireBackups(const cluster::Catalog& catalog, WallTime now, Leadership& leadership) {
  for (const auto& [name, table] : catalog.tables()) {
    const int64_t expires = table->entry.backup().expires_unix_millis();
    if (expires == 0 || expires > UnixMillis(now) || leadership.full()) continue;
    CatalogEdit edit(leadership);
    if (EvaluateBackupDeletion(name, edit).outcome() != wire::OK) continue;
    leadership.Propose(std::move(edit).Finish(), nullptr);
  }
}

}  // namespace roundel::node
