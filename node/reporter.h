#pragma once

#include "cluster/client.h"
#include "node/shards.h"

namespace roundel::node {

// Tells the catalog's leader where this node is, what it has served, and which fences its
// partitions have applied. It runs on the node's home loop.
class Reporter {
 public:
  // `client` must have a catalog.
  Reporter(wire::Member self, const Shards& shards, cluster::Client& client,
           capacity::Meter& meter);

  void OnCatalog();

 private:
  Task<> ReportUsage();
  Task<> ReportFences();
  wire::Request NewReport() const;
  bool AnyTableDeleting() const;

  wire::Member self_;
  const Shards& shards_;
  cluster::Client& client_;
  capacity::Meter& meter_;
  bool reporting_fences_ = false;
  Duration fence_pause_{};
  TaskScope tasks_;
};

}  // namespace roundel::node
