#include "node/catalog/records.h"

#include "node/store/keys.h"
#include "node/store/record.h"

namespace roundel::node {

void BootstrapCatalog(const wire::Cluster& genesis, store::Batch& batch) {
  wire::CatalogHead head;
  head.set_version(genesis.version());
  batch.Put(store::CatalogHeadKey(), head.SerializeAsString());
  batch.Put(store::CatalogClusterKey(), genesis.SerializeAsString());
}

void RebootstrapCatalog(const wire::CatalogUpdate& whole, store::Batch& batch) {
  wire::CatalogHead head;
  head.set_version(whole.version());
  head.set_fence(whole.fence());
  head.set_last_removal(whole.version());
  head.set_last_id(whole.version());
  batch.Put(store::CatalogHeadKey(), head.SerializeAsString());
  batch.Put(store::CatalogClusterKey(), whole.cluster().SerializeAsString());
  for (const wire::Table& table : whole.tables()) {
    batch.Put(store::CatalogTableKey(table.version()), table.SerializeAsString());
    batch.Put(store::CatalogNameKey(table.name()), store::EncodeNumber(table.version()));
  }
}

wire::CatalogHead ReadHead(const store::Reader& store) {
  return store::Decode<wire::CatalogHead>(store.Get(store::CatalogHeadKey()));
}

wire::CatalogUpdate ReadUpdate(const store::Reader& store, uint64_t since) {
  const wire::CatalogHead head = ReadHead(store);
  wire::CatalogUpdate update;
  update.set_version(head.version());
  update.set_fence(head.fence());
  if (head.version() <= since) return update;

  auto cluster = store::Decode<wire::Cluster>(store.Get(store::CatalogClusterKey()));
  if (cluster.version() > since) *update.mutable_cluster() = std::move(cluster);
  update.set_complete(head.last_removal() > since);
  const store::Range changed{store::CatalogTableKey(update.complete() ? 0 : since + 1),
                             store::CatalogTableKey(head.version() + 1)};
  for (auto row = store.Scan(changed, store::Direction::kForward); row->valid(); row->Next()) {
    *update.add_tables() = store::Decode<wire::Table>(row->value());
  }
  return update;
}

CatalogEdit::CatalogEdit(const Leadership& leadership)
    : leadership_(leadership),
      head_(store::Decode<wire::CatalogHead>(leadership.Latest(store::CatalogHeadKey()))) {
  head_.set_version(head_.version() + 1);
}

wire::Cluster CatalogEdit::cluster() const {
  return store::Decode<wire::Cluster>(leadership_.Latest(store::CatalogClusterKey()));
}

std::optional<wire::Table> CatalogEdit::FindTable(std::string_view name) const {
  const uint64_t version = store::DecodeNumber(leadership_.Latest(store::CatalogNameKey(name)));
  if (version == 0) return std::nullopt;
  return store::Decode<wire::Table>(leadership_.Latest(store::CatalogTableKey(version)));
}

uint64_t CatalogEdit::NewId() {
  head_.set_last_id(head_.last_id() + 1);
  return head_.last_id();
}

void CatalogEdit::PutCluster(wire::Cluster& cluster) {
  cluster.set_version(version());
  changes_.Put(store::CatalogClusterKey(), cluster.SerializeAsString());
}

void CatalogEdit::PutTable(wire::Table& table) {
  if (table.version() != 0) changes_.Delete(store::CatalogTableKey(table.version()));
  table.set_version(version());
  changes_.Put(store::CatalogTableKey(version()), table.SerializeAsString());
  changes_.Put(store::CatalogNameKey(table.name()), store::EncodeNumber(version()));
}

void CatalogEdit::RemoveTable(const wire::Table& table) {
  changes_.Delete(store::CatalogTableKey(table.version()));
  changes_.Delete(store::CatalogNameKey(table.name()));
  head_.set_last_removal(version());
}

store::Batch CatalogEdit::Finish() && {
  if (!changes_.empty()) changes_.Put(store::CatalogHeadKey(), head_.SerializeAsString());
  return std::move(changes_);
}

}  // namespace roundel::node
