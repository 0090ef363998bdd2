#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/id.h"
#include "base/time.h"
#include "cluster/level.h"
#include "cluster/shards.h"
#include "cluster/table.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::cluster {

// The Raft group that holds the catalog.
inline constexpr PartitionId kCatalogGroup{0};

// `roundel recover` begins a new era. Versions, epochs and ids start afresh at a multiple of 2^32,
// which is beyond any that the lost nodes can have used.
inline constexpr int kEraBits = 32;
constexpr uint64_t EraOf(uint64_t version) { return version >> kEraBits; }

// One version of the catalog: members, ring, settings and tables. It never changes, so any thread
// may read it.
class Catalog {
 public:
  using Tables = std::map<std::string, TablePtr, std::less<>>;

  // Version 0, which knows where everything is and no tables.
  explicit Catalog(wire::Cluster cluster);

  // This catalog after an update that was made for its version or an earlier one.
  std::shared_ptr<const Catalog> With(const wire::CatalogUpdate& update) const;
  // An update that brings any earlier catalog to this one.
  wire::CatalogUpdate AsUpdate() const;

  uint64_t version() const { return version_; }
  uint64_t fence() const { return fence_; }
  const wire::Cluster& cluster() const { return layout_->cluster; }
  const wire::Settings& settings() const { return cluster().settings(); }
  uint32_t level() const { return LevelOf(cluster().level()); }
  uint64_t era() const { return EraOf(cluster().version()); }
  Duration stream_retention() const;
  const Shards& shards() const { return layout_->shards; }
  // By name, with those being deleted and the tombstones of deleted ones.
  const Tables& tables() const { return tables_; }
  // Those that are Table::changing; whose items expire; that have any stream; that have recovery.
  const std::vector<const Table*>& changing_tables() const { return changing_tables_; }
  const std::vector<const Table*>& expiring_tables() const { return expiring_tables_; }
  const std::vector<const Table*>& streamed_tables() const { return streamed_tables_; }
  const std::vector<const Table*>& recovery_tables() const { return recovery_tables_; }

  // These give null for what does not exist.
  const Table* FindTable(std::string_view name) const;
  // The id of an index, a stream or a history gives its table.
  const Table* FindTable(TableId id) const;
  // What is metered under this id: a table or a global index.
  const wire::Table* FindAccount(TableId id) const;
  const wire::Member* FindMember(NodeId id) const;
  // It also finds a child that is being split off. PartitionOf knows only the ring.
  const wire::Partition* FindGroup(PartitionId id) const;

  const wire::Partition& PartitionOf(Token token) const;

 private:
  // What versions share until the cluster changes.
  struct Layout {
    explicit Layout(wire::Cluster from);

    wire::Cluster cluster;
    absl::flat_hash_map<PartitionId, const wire::Partition*> groups;
    Shards shards;
  };

  void SetTable(const wire::Table& entry);

  uint64_t version_ = 0;
  uint64_t fence_ = 0;
  std::shared_ptr<const Layout> layout_;
  Tables tables_;
  absl::flat_hash_map<TableId, const Table*> tables_by_id_;
  std::vector<const Table*> changing_tables_;
  std::vector<const Table*> expiring_tables_;
  std::vector<const Table*> streamed_tables_;
  std::vector<const Table*> recovery_tables_;
};

using CatalogPtr = std::shared_ptr<const Catalog>;

}  // namespace roundel::cluster
