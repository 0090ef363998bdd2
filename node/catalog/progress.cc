#include "node/catalog/progress.h"

#include <algorithm>

#include "node/catalog/records.h"
#include "node/catalog/stream_change.h"

namespace roundel::node {

void Progress::Note(const cluster::Catalog& catalog, const wire::NodeReport& report) {
  for (const wire::NodeDescription::Replica& leader : report.leaders()) {
    const PartitionId partition{leader.partition()};
    fences_[partition] = std::max(fences_[partition], leader.fence());
    for (const uint64_t index : leader.backfilled()) backfilled_[{index}].insert(partition);
  }
  std::erase_if(backfilled_, [&](const auto& entry) {
    const cluster::Table* table = catalog.FindTable(entry.first);
    return table == nullptr || !table->changing();
  });
}

void Progress::FinishChanges(const cluster::Catalog& catalog, WallTime now, Tenure& tenure) {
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
    CatalogEdit edit(tenure);
    std::optional<wire::Table> table = edit.FindTable(changing->entry.name());
    if (!table) continue;
    auto& indexes = *table->mutable_indexes();
    if (table->deleting()) {
      if (table->version() > fenced) continue;
      edit.RemoveTable(*table);
      BequeathStreams(*table, now, edit);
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
      if (changing->is_heir() && table->streams().empty()) {
        edit.RemoveTable(*table);
      } else {
        edit.PutTable(*table);
      }
    }
    tenure.Commit(std::move(edit).Finish(), nullptr);
  }
}

}  // namespace roundel::node
