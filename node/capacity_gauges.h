#pragma once

#include <set>
#include <utility>

#include "cluster/catalog.h"
#include "node/capacity/meter.h"
#include "node/replica/metrics.h"

namespace roundel::node {

// A node's series for the tables that have auto scaling or Contributor Insights. It belongs to one
// loop. No partition key is a label, since whoever reads metrics has shown no access key.
class CapacityGauges {
 public:
  explicit CapacityGauges(const Metrics& metrics);

  void Set(const cluster::Catalog& catalog, capacity::Meter& meter, Instant now);

 private:
  using Family = prometheus::Family<prometheus::Gauge>;

  void SetOne(Family& family, const wire::Table& account, capacity::Flow flow, double value);
  void SetScaling(const cluster::Table& table);
  void SetInsights(const cluster::Table& table, capacity::Meter& meter, Instant now);

  std::string node_;
  Family& rates_;
  Family& max_rates_;
  Family& hot_units_;
  Family& hot_throttles_;
  std::set<std::pair<Family*, prometheus::Gauge*>> series_;
};

}  // namespace roundel::node
