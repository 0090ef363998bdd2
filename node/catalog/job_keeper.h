#pragma once

#include <map>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

// What the catalog's leader does for jobs as time passes: it ends the leases of silent workers,
// wakes jobs that are due, and tidies up after those that have ended. It holds only soft state, so
// a new leader gives every lease its full time.
class JobKeeper {
 public:
  wire::Reply Renew(const wire::RenewLease& renewal, const cluster::Catalog& catalog, Instant now);
  // Makes one change at most. `time` is the catalog's majority time.
  void Tick(const cluster::Catalog& catalog, Instant now, WallTime time, Leadership& leadership);

 private:
  // Of an active job. Without a lease, `since` is when a worker could last have been busy.
  struct Silence {
    uint64_t lease = 0;
    Instant since;
  };

  void Observe(const wire::Cluster& cluster, Instant now);
  bool Tend(const wire::Job& job, const cluster::Catalog& catalog, Instant now, WallTime time,
            CatalogEdit& edit) const;

  std::map<uint64_t, Silence> silences_;
};

}  // namespace roundel::node
