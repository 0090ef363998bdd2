#include "node/catalog/recovery_change.h"

#include <algorithm>
#include <vector>

#include "node/replica/call.h"

namespace roundel::node {
namespace {

using cluster::Stamp;

// The horizon moves in steps of this part of the period, since each is a change of the catalog.
constexpr int kHorizonSteps = 16;
constexpr Stamp kLongestHorizonStep = 1h / 1us;

wire::Reply InUse(std::string_view doing, const wire::Table& table) {
  return ReplyOf(wire::IN_USE, fmt::format("Table is being {}: {}", doing, table.name()));
}

std::optional<wire::Reply> RefusalOfTime(const wire::Table& table, Stamp time, HistoryTime now) {
  if (!cluster::HasRecovery(table) || cluster::IsOpeningWindow(table)) {
    return ReplyOf(wire::NO_RECOVERY, cluster::NoRecoveryMessage(table));
  }
  if (!now) return ReplyOf(wire::NOT_READY);
  const cluster::Window window = cluster::WindowOf(table, *now);
  if (window.earliest <= time && time <= window.latest) return std::nullopt;
  if (time > window.latest && time <= *now + cluster::kNearFuture && !table.has_backup()) {
    return ReplyOf(wire::NOT_READY);
  }
  return ReplyOf(wire::OUTSIDE_WINDOW, cluster::OutsideWindowMessage(table, window, time));
}

// It may have been deleted since, and so have another name.
std::optional<wire::Table> FindSourceOf(const wire::Restore& restore, const CatalogEdit& edit) {
  for (const std::string& name : {restore.source_name(), restore.backup_name()}) {
    std::optional<wire::Table> source = edit.FindTable(name);
    if (source && source->id() == restore.backup()) return source;
  }
  return std::nullopt;
}

// Where it may be by now.
Stamp HorizonOf(const wire::Table& table, Stamp now) {
  Stamp horizon = cluster::WindowOf(table, now).earliest;
  if (table.has_rewind()) horizon = std::min(horizon, table.rewind().time());
  for (const auto& pin : table.recovery().pins()) horizon = std::min(horizon, pin.time());
  return horizon;
}

bool HorizonIsDue(const wire::Table& table, Stamp now) {
  const Stamp period = std::chrono::seconds(table.recovery().period_seconds()) / 1us;
  return HorizonOf(table, now) - table.recovery().horizon() >=
         std::min(period / kHorizonSteps, kLongestHorizonStep);
}

}  // namespace

void StartRecovery(uint32_t period_seconds, wire::Table& table, CatalogEdit& edit) {
  table.clear_recovery();
  if (period_seconds == 0) return;
  wire::Recovery& recovery = *table.mutable_recovery();
  recovery.set_id(edit.NewId());
  recovery.set_period_seconds(period_seconds);
  recovery.set_since(edit.version());
  edit.RaiseFence();
}

void StopRecovery(wire::Table& table, CatalogEdit& edit) {
  if (!cluster::HasRecovery(table)) return;
  wire::DroppedHistory& dropped = *table.add_dropped_histories();
  dropped.set_id(table.recovery().id());
  dropped.set_since(edit.version());
  table.clear_recovery();
  edit.RaiseFence();
}

std::optional<wire::Reply> AlterRecovery(const wire::CatalogChange::AlterTable& change,
                                         HistoryTime now, wire::Table& table, CatalogEdit& edit) {
  if (!change.has_recovery_period_seconds()) return std::nullopt;
  const uint32_t period = change.recovery_period_seconds();
  if (!cluster::HasRecovery(table)) {
    StartRecovery(period, table, edit);
  } else if (period == 0) {
    if (table.has_rewind()) return InUse("rewound", table);
    if (!table.recovery().pins().empty()) return InUse("restored or exported from", table);
    StopRecovery(table, edit);
  } else {
    if (!now) return ReplyOf(wire::NOT_READY);
    wire::Recovery& recovery = *table.mutable_recovery();
    // A longer period brings nothing back that the shorter one has let go.
    if (recovery.earliest() != 0) recovery.set_earliest(cluster::WindowOf(table, *now).earliest);
    recovery.set_period_seconds(period);
  }
  return std::nullopt;
}

std::optional<wire::Reply> PinSource(wire::Table& target, HistoryTime now, CatalogEdit& edit) {
  wire::Restore& restore = *target.mutable_restore();
  std::optional<wire::Table> source = FindSourceOf(restore, edit);
  if (!source || (source->deleting() && source->has_backup())) {
    return ReplyOf(wire::NO_SUCH_TABLE, "Table not found: " + restore.source_name());
  }
  if (!restore.has_time_unix_micros()) {
    restore.set_time_unix_micros(cluster::WindowOf(*source, now.value_or(0)).latest);
  }
  if (auto refusal = RefusalOfTime(*source, restore.time_unix_micros(), now)) return refusal;
  restore.set_backup_unix_millis(restore.time_unix_micros() / 1000);
  wire::Recovery::Pin& pin = *source->mutable_recovery()->add_pins();
  pin.set_holder(target.id());
  pin.set_time(restore.time_unix_micros());
  edit.PutTable(*source);
  return std::nullopt;
}

void UnpinSource(const wire::Table& target, CatalogEdit& edit) {
  std::optional<wire::Table> source = FindSourceOf(target.restore(), edit);
  CHECK(source.has_value(), "a table went while its history was pinned");
  auto& pins = *source->mutable_recovery()->mutable_pins();
  pins.erase(std::ranges::find(pins, target.id(), &wire::Recovery::Pin::holder));
  edit.PutTable(*source);
  // A deletion ends only once every partition has the table's latest version.
  if (source->deleting()) edit.RaiseFence();
}

wire::Reply EvaluateRewind(const wire::CatalogChange::RewindTables& change, HistoryTime now,
                           CatalogEdit& edit) {
  std::vector<wire::Table> tables;
  for (const wire::CatalogChange::RewindTables::Target& target : change.targets()) {
    std::optional<wire::Table> table = edit.FindTable(target.table());
    if (!table || table->id() != target.id() || table->deleting()) {
      return ReplyOf(wire::NO_SUCH_TABLE, "Table not found: " + target.table());
    }
    if (table->restore().in_progress()) return InUse("restored", *table);
    if (table->has_rewind()) return InUse("rewound", *table);
    if (auto refusal = RefusalOfTime(*table, change.time_unix_micros(), now)) return *refusal;
    wire::Rewind& rewind = *table->mutable_rewind();
    rewind.set_since(edit.version());
    rewind.set_time(change.time_unix_micros());
    rewind.set_key_prefix(target.key_prefix());
    tables.push_back(*std::move(table));
  }
  wire::Reply reply;
  for (wire::Table& table : tables) {
    edit.PutTable(table);
    edit.NextVersion();
    *reply.mutable_catalog_update()->add_tables() = table;
  }
  edit.RaiseFence();
  return reply;
}

bool SettleRecovery(uint64_t fenced, Stamp now, wire::Table& table) {
  auto& dropped = *table.mutable_dropped_histories();
  const int listed = dropped.size();
  while (!dropped.empty() && dropped[0].since() <= fenced) dropped.erase(dropped.begin());
  if (!cluster::IsOpeningWindow(table) || table.recovery().since() > fenced) {
    return dropped.size() != listed;
  }
  table.mutable_recovery()->set_earliest(now);
  table.mutable_recovery()->set_horizon(now);
  return true;
}

void AdvanceRewind(std::span<const cluster::Table* const> tables, Stamp now,
                   Leadership& leadership) {
  CatalogEdit edit(leadership);
  for (const cluster::Table* known : tables) {
    std::optional<wire::Table> table = edit.FindTable(known->entry.name());
    if (!table || table->version() != known->entry.version()) return;
    if (table->rewind().stamp() == 0) {
      table->mutable_rewind()->set_stamp(std::max(now, table->rewind().time()) + 1);
    } else {
      table->mutable_recovery()->set_rewound_at(table->rewind().stamp());
      table->clear_rewind();
    }
    edit.PutTable(*table);
    edit.NextVersion();
  }
  edit.RaiseFence();
  leadership.Propose(std::move(edit).Finish(), nullptr);
}

void AdvanceHorizons(const cluster::Catalog& catalog, Stamp now, Leadership& leadership) {
  for (const cluster::Table* known : catalog.recovery_tables()) {
    if (leadership.full()) return;
    const wire::Table& entry = known->entry;
    if (cluster::IsOpeningWindow(entry) || entry.deleting() || !HorizonIsDue(entry, now)) continue;
    CatalogEdit edit(leadership);
    std::optional<wire::Table> table = edit.FindTable(entry.name());
    if (!table || table->version() != entry.version()) continue;
    table->mutable_recovery()->set_horizon(HorizonOf(entry, now));
    table->mutable_recovery()->set_earliest(cluster::WindowOf(entry, now).earliest);
    edit.PutTable(*table);
    leadership.Propose(std::move(edit).Finish(), nullptr);
  }
}

}  // namespace roundel::node
