#pragma once

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <map>
#include <string>

#include "router/router.h"

namespace roundel::server {

// Shows how old each schedule's last good backup is, by the router's copy of the catalog. It
// belongs to the router's loop, and lives until that stops.
class ScheduleGauges {
 public:
  ScheduleGauges(router::Router& router, prometheus::Registry& registry);

 private:
  struct Series {
    prometheus::Gauge* age;
    prometheus::Gauge* interval;
  };

  void Publish();

  router::Router& router_;
  prometheus::Family<prometheus::Gauge>& ages_;
  prometheus::Family<prometheus::Gauge>& intervals_;
  std::map<std::string, Series> series_;
};

}  // namespace roundel::server
