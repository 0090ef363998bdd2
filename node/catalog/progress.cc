#include "node/catalog/progress.h"

#include <algorithm>

#include "node/catalog/backup_change.h"
#include "node/catalog/records.h"
#include "node/catalog/stream_change.h"

namespace roundel::node {

void Progress::Note(const cluster::Catalog& catalog, const wire::NodeReport& report) {
  const auto is_over = [&](TableId id) {
    const cluster::Table* table = catalog.FindTable(id);
    return table == nullptr || !table->changing();
  };
  for (const wire::NodeDescription::Replica& leader : report.leaders()) {
    const wire::Partition* plan = catalog.FindGroup({leader.partition()});
    if (plan == nullptr) continue;
    const Token last{leader.has_last_token() ? leader.last_token() : plan->last_token()};
    Part& part = parts_[{PartitionId{plan->id()}, last}];
    part.fence = std::max(part.fence, leader.fence());
    for (const uint64_t index : leader.backfilled()) part.backfilled.insert({index});
    for (const wire::Measures::Part& copy : leader.copied()) part.copied[{copy.id()}] = copy;
    for (const auto& [table, version] : leader.settled()) {
      part.settled[{table}] = std::max(part.settled[{table}], version);
    }
    part.clock = std::max(part.clock, leader.clock());
    std::erase_if(part.backfilled, is_over);
    std::erase_if(part.settled, [&](const auto& entry) { return is_over(entry.first); });
    std::erase_if(part.copied, [&](const auto& entry) { return is_over(entry.first); });
  }
}

std::optional<wire::Measures::Part> Progress::TotalCopied(const Parts& parts, TableId id) {
  wire::Measures::Part total;
  total.set_id(id.value);
  for (const Part* part : parts) {
    const auto copy = part->copied.find(id);
    if (copy == part->copied.end()) return std::nullopt;
    total.set_count(total.count() + copy->second.count());
    total.set_bytes(total.bytes() + copy->second.bytes());
  }
  return total;
}

// Tables that are rewound together take each step together.
void Progress::AdvanceRewinds(const Parts& parts, const cluster::Catalog& catalog,
                              cluster::Stamp now, Leadership& leadership) {
  std::map<uint64_t, std::vector<const cluster::Table*>> rewinds;
  for (const cluster::Table* table : catalog.changing_tables()) {
    if (table->entry.has_rewind()) rewinds[table->entry.rewind().since()].push_back(table);
  }
  const auto settled = [&](const cluster::Table* table) {
    return std::ranges::all_of(parts, [&](const Part* part) {
      const auto found = part->settled.find(table->id());
      return found != part->settled.end() && found->second == table->entry.version();
    });
  };
  for (const auto& [since, tables] : rewinds) {
    if (std::ranges::all_of(tables, settled)) AdvanceRewind(tables, now, leadership);
  }
}

void Progress::FinishChanges(const cluster::Catalog& catalog, WallTime now,
                             HistoryTime history_time, Leadership& leadership) {
  Parts parts;
  uint64_t fenced = catalog.version();
  for (const wire::Partition& partition : catalog.cluster().ring()) {
    parts.push_back(&parts_[{PartitionId{partition.id()}, Token{partition.last_token()}}]);
    fenced = std::min(fenced, parts.back()->fence);
    if (history_time) history_time = std::max(*history_time, parts.back()->clock);
  }
  if (history_time) AdvanceRewinds(parts, catalog, *history_time, leadership);
  const auto dropped = [&](const wire::Index& index) {
    return index.state() == wire::Index::DELETING && index.since() <= fenced;
  };
  const auto filled = [&](const wire::Index& index) {
    return index.state() == wire::Index::CREATING && !cluster::IsHeldInPhases(index, now) &&
           std::ranges::all_of(
               parts, [&](const Part* part) { return part->backfilled.contains({index.id()}); });
  };

  for (const cluster::Table* changing : catalog.changing_tables()) {
    if (cluster::IsBeingFilled(changing->entry)) {
      if (const auto total = TotalCopied(parts, changing->id())) {
        FinishCopy(changing->entry.name(), *total, leadership);
      }
      continue;
    }
    CatalogEdit edit(leadership);
    std::optional<wire::Table> table = edit.FindTable(changing->entry.name());
    if (!table) continue;
    auto& indexes = *table->mutable_indexes();
    if (table->deleting()) {
      const bool kept = cluster::HasRecovery(*table) && !table->has_backup();
      const auto total = TotalCopied(parts, {table->recovery().id()});
      if (table->version() > fenced || (kept && (!total || !history_time))) continue;
      edit.RemoveTable(*table);
      if (kept) KeepDeletedTable(*table, *total, *history_time, edit);
      NameSuccessorStreams(*table, now, edit);
    } else {
      const bool streams_settled = SettleStreams(fenced, *table);
      const bool recovery_settled = history_time && SettleRecovery(fenced, *history_time, *table);
      if (!streams_settled && !recovery_settled && std::ranges::none_of(indexes, dropped) &&
          std::ranges::none_of(indexes, filled))
        continue;
      for (auto index = indexes.begin(); index != indexes.end();) {
        index = dropped(*index) ? indexes.erase(index) : std::next(index);
      }
      for (wire::Index& index : indexes) {
        if (!filled(index)) continue;
        index.set_state(wire::Index::ACTIVE);
        index.set_since(edit.version());
      }
      if (changing->is_tombstone() && table->streams().empty()) {
        edit.RemoveTable(*table);
      } else {
        edit.PutTable(*table);
      }
    }
    leadership.Propose(std::move(edit).Finish(), nullptr);
  }
}

}  // namespace roundel::node
