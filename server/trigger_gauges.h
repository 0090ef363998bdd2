#pragma once

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <array>
#include <map>
#include <vector>

#include "router/router.h"

namespace roundel::server {

// Shows what ListTriggers says of each trigger, so that the lag grows also while no copy runs. It
// asks nothing while there are no triggers. It belongs to the router's loop, and lives until that
// stops.
class TriggerGauges {
 public:
  TriggerGauges(router::Router& router, prometheus::Registry& registry);

 private:
  Task<> Watch();
  router::Answer<std::vector<v1::TriggerDescription>> ListAll();
  void Publish(const std::vector<v1::TriggerDescription>& triggers);

  router::Router& router_;
  // The lag, the copies, the records given up and the gaps.
  const std::array<prometheus::Family<prometheus::Gauge>*, 4> families_;
  std::map<prometheus::Labels, std::array<prometheus::Gauge*, 4>> series_;
  TaskScope tasks_;
};

}  // namespace roundel::server
