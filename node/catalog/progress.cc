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
    std::erase_if(part.backfilled, is_over);
    std::erase_if(part.copied, [&](const auto& entry) { return is_over(entry.first); });
  }
}

void Progress::FinishIfCopied(const std::vector<const Part*>& parts, const cluster::Table& table,
                              Leadership& leadership) {
  wire::Measures::Part total;
  total.set_id(table.id().value);
  for (const Part* part : parts) {
    const auto copy = part->copied.find(table.id());
    if (copy == part->copied.end()) return;
    total.set_count(total.count() + copy->second.count());
    total.set_bytes(total.bytes() + copy->second.bytes());
  }
  FinishCopy(table.entry.name(), total, leadership);
}

void Progress::FinishChanges(const cluster::Catalog& catalog, WallTime now,
                             Leadership& leadership) {
  std::vector<const Part*> parts;
  uint64_t fenced = catalog.version();
  for (const wire::Partition& partition : catalog.cluster().ring()) {
    parts.push_back(&parts_[{PartitionId{partition.id()}, Token{partition.last_token()}}]);
    fenced = std::min(fenced, parts.back()->fence);
  }
  const auto dropped = [&](const wire::Index& index) {
    return index.state() == wire::Index::DELETING && index.since() <= fenced;
  };
  const auto filled = [&](const wire::Index& index) {
    return index.state() == wire::Index::CREATING &&
           std::ranges::all_of(
               parts, [&](const Part* part) { return part->backfilled.contains({index.id()}); });
  };

  for (const cluster::Table* changing : catalog.changing_tables()) {
    if (cluster::IsBeingFilled(changing->entry)) {
      FinishIfCopied(parts, *changing, leadership);
      continue;
    }
    CatalogEdit edit(leadership);
    std::optional<wire::Table> table = edit.FindTable(changing->entry.name());
    if (!table) continue;
    auto& indexes = *table->mutable_indexes();
    if (table->deleting()) {
      if (table->version() > fenced) continue;
      edit.RemoveTable(*table);
      NameSuccessorStreams(*table, now, edit);
    } else {
      const bool streams_settled = SettleStreams(fenced, *table);
      if (!streams_settled && std::ranges::none_of(indexes, dropped) &&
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
