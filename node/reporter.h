#pragma once

#include "cluster/client.h"
#include "node/shards.h"

namespace roundel::node {

// Tells the catalog's leader that this node is alive and where, what it has served, and how far its
// partitions have got with changes to tables. It runs on the node's home loop.
class Reporter {
 public:
  // `client` must have a catalog, and `self` must last.
  Reporter(const wire::Member& self, const Shards& shards, cluster::Client& client,
           capacity::Meter& meter);

  // What the node says of itself has changed.
  void ReportSoon() { idle_until_ = Instant::min(); }
  void OnCatalog();

 private:
  Task<> ReportUsage();
  Task<> ReportProgress();
  wire::Request NewReport() const;
  bool AnyTableChanging() const;

  const wire::Member& self_;
  const Shards& shards_;
  cluster::Client& client_;
  capacity::Meter& meter_;
  // Until then it reports only if it has served something.
  Instant idle_until_ = Instant::min();
  bool reporting_progress_ = false;
  Duration progress_pause_{};
  TaskScope tasks_;
};

}  // namespace roundel::node
