// The catalog's side of triggers. docs/triggers.md has the design.
//
// The cluster lists the triggers. A trigger's checkpoint and lease for each shard are in a row that
// belongs to no version of the catalog, so watchers hear nothing when they change. A shard without
// a row is read from its oldest record, so losing the rows in a recovery repeats records, and skips
// none.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "node/replica/service.h"

namespace roundel::node {

// The cluster's description holds them all, and goes whole to every watcher.
inline constexpr int kMaxTriggers = 1000;
inline constexpr int kMaxTriggersOfTable = 20;
inline constexpr size_t kMaxCopiesOfTrigger = 100;

wire::Reply EvaluateCreateTrigger(const wire::CreateTrigger& create, const cluster::Catalog& known,
                                  WallTime now, CatalogEdit& edit);
wire::Reply EvaluateDeleteTrigger(const wire::Trigger& named, CatalogEdit& edit);
// Deletes the triggers whose streams are gone.
void RetireTriggers(const cluster::Catalog& catalog, Leadership& leadership);

// Shares out each trigger's shards among its copies, and stores their checkpoints. It lasts for one
// leadership, and knows of a copy only that it has lately asked for leases.
class TriggerKeeper {
 public:
  TriggerKeeper() = default;
  explicit TriggerKeeper(Instant now) : leading_since_(now) {}

  // Takes a LeaseShards, a SaveCheckpoint or a DescribeTrigger. Each may be repeated, so none needs
  // a retry record. The reply may be sent once the changes are committed or, if there are none,
  // once the leadership is confirmed.
  WriteResult Serve(const wire::Request& request, const cluster::Catalog& catalog, Instant now,
                    const Leadership& leadership);
  // Forgets the copies that have been silent for as long as a lease lasts.
  void Expire(Instant now);

 private:
  struct Copy {
    std::string name;
    Instant heard;
    bool leaving = false;
  };
  // By id.
  using Copies = std::map<uint64_t, Copy>;
  class Rows;

  static size_t ShareOf(uint64_t copy, const Copies& copies, size_t shards);
  wire::Reply Lease(const wire::LeaseShards& ask, Instant now, Rows& rows);
  static wire::Reply Save(const wire::SaveCheckpoint& save, Rows& rows);
  wire::Reply Describe(uint64_t trigger, const Rows& rows);

  Instant leading_since_;
  // By trigger.
  std::map<uint64_t, Copies> copies_;
};

}  // namespace roundel::node
