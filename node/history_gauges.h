#pragma once

#include <map>
#include <string>

#include "cluster/catalog.h"
#include "node/replica/metrics.h"

namespace roundel::node {

// A node's series for each table that has point-in-time recovery. It belongs to one loop.
class HistoryGauges {
 public:
  explicit HistoryGauges(const Metrics& metrics);

  // `bytes` is by history, over the partitions that the node leads.
  void Set(const cluster::Catalog& catalog, const std::map<TableId, uint64_t>& bytes, WallTime now);

 private:
  struct Series {
    prometheus::Gauge* window = nullptr;
    prometheus::Gauge* bytes = nullptr;
  };

  std::string node_;
  prometheus::Family<prometheus::Gauge>& windows_;
  prometheus::Family<prometheus::Gauge>& bytes_;
  // By the name of the table's entry.
  std::map<std::string, Series> series_;
};

}  // namespace roundel::node
