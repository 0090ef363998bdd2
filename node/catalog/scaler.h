#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/time.h"
#include "cluster/catalog.h"
#include "node/catalog/records.h"
#include "roundel/wire/capacity.pb.h"

namespace roundel::node {

// Makes provisioned rates follow demand, for the catalog's leader. docs/auto-scaling.md has the
// rules. It holds only soft state, so a new leader watches afresh before it lowers a rate.
class Scaler {
 public:
  void Hear(const wire::UsageReport& report, Instant now);
  // Reviews all targets if that is due, in one change. `time` is for the record of each.
  void Tick(const cluster::Catalog& catalog, Instant now, WallTime time, Leadership& leadership);

 private:
  // What nodes have reported of one rate since the last review.
  struct Sample {
    double units = 0;
    double served_requests = 0;
    double throttled_requests = 0;
  };
  // Of a target that has a policy.
  struct Watch {
    Sample sample;
    // Of a request, when any was last served.
    double mean_units = 1;
    // As this scaler last saw it or set it.
    uint64_t rate = 0;
    // The demand at each of the last reviews, since the rate was last set by hand.
    std::vector<double> demands;
    // Requests that were throttled until then met the rate before this one.
    Instant settled_at = Instant::min();
  };
  using Watches = std::map<std::pair<TableId, wire::ScalingTarget::Kind>, Watch>;

  static double DemandOf(const wire::ScalingPolicy& policy, double seconds, Watch& watch);
  static std::optional<wire::ScalingActivity> Review(const wire::ScalingTarget& target,
                                                     double seconds, WallTime time, Watch& watch);
  // Moves the table's watches to `kept`, and gives the table as changed, if it is.
  std::optional<wire::Table> ReviewTable(const cluster::Table& table, Instant now, WallTime time,
                                         Watches& kept);

  Watches watches_;
  std::optional<Instant> reviewed_at_;
};

}  // namespace roundel::node
