#include "node/saved_catalog.h"

#include "node/catalog/records.h"
#include "node/identity.h"
#include "node/replica/replica_store.h"
#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {
namespace {

void PutChangedTables(const cluster::Catalog* before, const cluster::Catalog& after,
                      store::Batch& batch) {
  if (before == nullptr) {
    const store::Range all = store::Prefixed(store::kSavedTablePrefix);
    batch.DeleteRange(all.begin, all.end);
  } else {
    for (const auto& [name, table] : before->tables()) {
      if (after.FindTable(name) == nullptr) batch.Delete(store::SavedTableKey(name));
    }
  }
  for (const auto& [name, table] : after.tables()) {
    // After a recovery one version can stand for another change, so then none is relied on.
    const bool unchanged = before != nullptr && before->era() == after.era() &&
                           table->entry.version() <= before->version();
    if (!unchanged) batch.Put(store::SavedTableKey(name), table->entry.SerializeAsString());
  }
}

}  // namespace

SavedCatalog::SavedCatalog(store::Store& store)
    : store_(store),
      cluster_version_(LoadLastCluster(store).value_or(wire::Cluster()).version()),
      tables_version_(store::DecodeNumber(store.Get(store::kSavedCatalogKey))) {}

bool SavedCatalog::Save(const cluster::CatalogPtr& catalog) {
  store::Batch batch;
  if (catalog->cluster().version() > cluster_version_) {
    cluster_version_ = catalog->cluster().version();
    batch.Put(store::kLastClusterKey, catalog->cluster().SerializeAsString());
  }
  if (catalog->version() > tables_version_) {
    tables_version_ = catalog->version();
    PutChangedTables(saved_.get(), *catalog, batch);
    batch.Put(store::kSavedCatalogKey, store::EncodeNumber(tables_version_));
    saved_ = catalog;
  }
  if (!batch.empty()) store_.Write(batch);
  return !batch.empty();
}

std::optional<wire::CatalogUpdate> SavedCatalog::LoadNewest() const {
  wire::CatalogUpdate whole;
  const auto replica = ReplicaStore::Load(store_, cluster::kCatalogGroup);
  if (replica && !replica->installing() && ReadHead(store_).version() > tables_version_) {
    whole = ReadUpdate(store_, 0);
  } else if (tables_version_ > 0) {
    whole.set_version(tables_version_);
    const store::Range all = store::Prefixed(store::kSavedTablePrefix);
    for (auto row = store_.Scan(all, store::Direction::kForward); row->valid(); row->Next()) {
      *whole.add_tables() = store::Decode<wire::Table>(row->value());
    }
  } else {
    return std::nullopt;
  }
  // Release 0.1.0 saves only the cluster, which may therefore be ahead of the tables.
  std::optional<wire::Cluster> last = LoadLastCluster(store_);
  if (last && last->version() > whole.cluster().version()) *whole.mutable_cluster() = *last;
  whole.set_version(std::max(whole.version(), whole.cluster().version()));
  whole.set_complete(true);
  return whole;
}

}  // namespace roundel::node
