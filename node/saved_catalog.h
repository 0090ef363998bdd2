#pragma once

#include <optional>

#include "cluster/catalog.h"
#include "node/store/store.h"

namespace roundel::node {

// Keeps the node's copy of the catalog on its disk. The cluster in it is how the node finds the
// others when it starts. The tables are for `roundel recover`, if the catalog's replicas are lost.
class SavedCatalog {
 public:
  explicit SavedCatalog(store::Store& store);

  // Writes whatever is newer than the disk has, without syncing. Says whether anything was.
  bool Save(const cluster::CatalogPtr& catalog);

  // The newest cluster and tables in the store, whether saved or in a replica of the catalog.
  // Nothing if it has never held the tables.
  std::optional<wire::CatalogUpdate> LoadNewest() const;

 private:
  store::Store& store_;
  uint64_t cluster_version_;
  uint64_t tables_version_;
  // Null until tables have been saved in this run.
  cluster::CatalogPtr saved_;
};

}  // namespace roundel::node
