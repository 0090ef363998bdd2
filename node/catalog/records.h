// The catalog's rows. Every change takes the next version, and a table's row is keyed by the
// version at which it last changed, so what a watcher lacks is one range.
#pragma once

#include <optional>
#include <string_view>

#include "node/replica/leadership.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// The first state of each of the catalog's replicas.
void BootstrapCatalog(const wire::Cluster& genesis, store::Batch& batch);
// The state with which the catalog's successor begins.
void RebootstrapCatalog(const wire::CatalogUpdate& whole, store::Batch& batch);

wire::CatalogHead ReadHead(const store::Reader& store);
wire::CatalogUpdate ReadUpdate(const store::Reader& store, uint64_t since);

// One change to the catalog, on top of all that the leader has proposed.
class CatalogEdit {
 public:
  explicit CatalogEdit(const Leadership& leadership);

  // The version that the change will have.
  uint64_t version() const { return head_.version(); }
  wire::Cluster cluster() const;
  std::optional<wire::Table> FindTable(std::string_view name) const;

  // For a table or an index.
  uint64_t NewId();
  TableId last_id() const { return {head_.last_id()}; }
  // Makes every partition enter this version in its log, as it must when what a write does changes.
  void RaiseFence() { head_.set_fence(version()); }

  // Takes another version, for one more Put. A watcher sees all of an edit's versions or none.
  void NextVersion() { head_.set_version(version() + 1); }

  // An edit puts one cluster or one table at most in a version. The Put methods set that version.
  void PutCluster(wire::Cluster& cluster);
  void PutTable(wire::Table& table);
  void RemoveTable(const wire::Table& table);
  // For rows that watchers do not get.
  store::Batch& rows() { return changes_; }

  // Empty if nothing was changed.
  store::Batch Finish() &&;

 private:
  const Leadership& leadership_;
  wire::CatalogHead head_;
  store::Batch changes_;
};

}  // namespace roundel::node
