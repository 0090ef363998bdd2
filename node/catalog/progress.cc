#include "node/catalog/progress.h"

#include <algorithm>

#include "node/catalog/backup_change.h"
#include "node/catalog/records.h"
#include "node/catalog/stream_change.h"

namespace roundel::node {

void Progress::Note(const cluster::Catalog& catalog, const wire::NodeReport& report) {
  for (const wire::NodeDescription::Replica& leader : report.leaders()) {
    const PartitionId partition{leader.partition()};
    fences_[partition] = std::max(fences_[partition], leader.fence());
    for (const uint64_t index : leader.backfilled()) backfilled_[{index}].insert(partition);
    for (const wire::Measures::Part& part : leader.copied()) copied_[{part.id()}][partition] = part;
  }
  const auto is_over = [&](const auto& entry) {
    const cluster::Table* table = catalog.FindTable(entry.first);
    return table == nullptr || !table->changing();
  };
  std::erase_if(backfilled_, is_over);
  std::erase_if(copied_, is_over);
}

void Progress::FinishIfCopied(const cluster::Catalog& catalog, const cluster::Table& table,
                              Leadership& leadership) {
  const auto& parts = copied_[table.id()];
  if (std::ssize(parts) != catalog.cluster().ring_size()) return;
  wire::Measures::Part total;
  total.set_id(table.id().value);
  for (const auto& [partition, part] : parts) {
    total.set_count(total.count() + part.count());
    total.set_bytes(total.bytes() + part.bytes());
  }
  FinishCopy(table.entry.name(), total, leadership);
}

void Progress::FinishChanges(const cluster::Catalog& catalog, WallTime now,
                             Leadership& leadership) {
  uint64_t fenced = catalog.version();
  for (const wire::Partition& partition : catalog.cluster().ring()) {
    fenced = std::min(fenced, fences_[{partition.id()}]);
  }
  const auto dropped = [&](const wire::Index& index) {
    return index.state() == wire::Index::DELETING && index.since() <= fenced;
  };
  const auto filled = [&](const wire::Index& index) {
    return index.state() == wire::Index::CREATING &&
           std::ssize(backfilled_[{index.id()}]) == catalog.cluster().ring_size();
  };

  for (const cluster::Table* changing : catalog.changing_tables()) {
    if (cluster::IsBeingFilled(changing->entry)) {
      FinishIfCopied(catalog, *changing, leadership);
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
