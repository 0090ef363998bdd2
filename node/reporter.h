#pragma once

#include "cluster/proxy.h"
#include "node/replica_loop.h"

namespace roundel::node {

// Tells the catalog's leader that this node is alive and where, what it has served, how large and
// busy its partitions are, and how far they have got with changes to tables. It runs on the node's
// main loop.
class Reporter {
 public:
  // `proxy` must have a catalog, and `self` must last.
  Reporter(const wire::Member& self, const ReplicaLoops& loops, cluster::Proxy& proxy,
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
  const ReplicaLoops& loops_;
  cluster::Proxy& proxy_;
  capacity::Meter& meter_;
  // Until then it reports only if it has served something.
  Instant idle_until_ = Instant::min();
  bool reporting_progress_ = false;
  Duration progress_pause_{};
  TaskScope tasks_;
};

}  // namespace roundel::node
