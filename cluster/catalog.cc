#include "cluster/catalog.h"

#include <algorithm>

#include "cluster/layout.h"

namespace roundel::cluster {

Catalog::Catalog(wire::Cluster cluster)
    : layout_(std::make_shared<const Layout>(std::move(cluster))) {}

Catalog::Layout::Layout(wire::Cluster from) : cluster(std::move(from)), shards(cluster) {
  for (const wire::Partition* group : GroupsOf(std::as_const(cluster)))
    groups[{group->id()}] = group;
}

CatalogPtr Catalog::With(const wire::CatalogUpdate& update) const {
  auto next = std::make_shared<Catalog>(*this);
  next->version_ = update.version();
  next->fence_ = update.fence();
  if (update.has_cluster()) next->layout_ = std::make_shared<const Layout>(update.cluster());
  if (update.complete()) {
    next->tables_.clear();
    next->tables_by_id_.clear();
  }
  for (const wire::Table& changed : update.tables()) next->SetTable(changed);
  next->changing_tables_.clear();
  next->expiring_tables_.clear();
  next->streamed_tables_.clear();
  next->recovery_tables_.clear();
  for (const auto& [name, table] : next->tables_) {
    if (table->changing()) next->changing_tables_.push_back(table.get());
    if (table->expires() && !table->entry.deleting()) next->expiring_tables_.push_back(table.get());
    if (!table->entry.streams().empty()) next->streamed_tables_.push_back(table.get());
    if (table->has_recovery()) next->recovery_tables_.push_back(table.get());
  }
  return next;
}

void Catalog::SetTable(const wire::Table& entry) {
  TablePtr& table = tables_[entry.name()];
  if (table != nullptr) {
    tables_by_id_.erase(table->id());
    tables_by_id_.erase(table->history());
    for (const Index& index : table->indexes) tables_by_id_.erase(index.id());
    for (const wire::Stream& stream : table->entry.streams()) tables_by_id_.erase({stream.id()});
  }
  table = std::make_shared<const Table>(entry);
  tables_by_id_[table->id()] = table.get();
  if (table->has_recovery()) tables_by_id_[table->history()] = table.get();
  for (const Index& index : table->indexes) tables_by_id_[index.id()] = table.get();
  for (const wire::Stream& stream : entry.streams()) tables_by_id_[{stream.id()}] = table.get();
}

Duration Catalog::stream_retention() const {
  const std::chrono::seconds set(settings().stream_retention_seconds());
  return set != 0s ? set : 24h;
}

wire::CatalogUpdate Catalog::AsUpdate() const {
  wire::CatalogUpdate update;
  update.set_version(version_);
  update.set_fence(fence_);
  update.set_complete(true);
  *update.mutable_cluster() = cluster();
  for (const auto& [name, table] : tables_) *update.add_tables() = table->entry;
  return update;
}

const Table* Catalog::FindTable(std::string_view name) const {
  const auto found = tables_.find(name);
  return found == tables_.end() ? nullptr : found->second.get();
}

const Table* Catalog::FindTable(TableId id) const {
  const auto found = tables_by_id_.find(id);
  return found == tables_by_id_.end() ? nullptr : found->second;
}

const wire::Table* Catalog::FindAccount(TableId id) const {
  const Table* table = FindTable(id);
  if (table == nullptr) return nullptr;
  const Index* index = table->FindIndex(id);
  return index != nullptr && index->entry.global() ? &index->account : &table->entry;
}

const wire::Member* Catalog::FindMember(NodeId id) const {
  const auto found =
      std::find_if(cluster().members().begin(), cluster().members().end(),
                   [&](const wire::Member& member) { return member.id() == id.value; });
  return found == cluster().members().end() ? nullptr : &*found;
}

const wire::Partition* Catalog::FindGroup(PartitionId id) const {
  const auto found = layout_->groups.find(id);
  return found == layout_->groups.end() ? nullptr : found->second;
}

const wire::Partition& Catalog::PartitionOf(Token token) const {
  return *std::partition_point(
      cluster().ring().begin(), cluster().ring().end(),
      [&](const wire::Partition& partition) { return partition.last_token() < token.value; });
}

}  // namespace roundel::cluster
