#pragma once

#include <absl/container/flat_hash_map.h>
#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>
#include <string_view>

#include "base/time.h"

namespace roundel::router {

// Requests, errors and latency of one operation. Front doors record them, so that requests which
// never reach the Router count too. It belongs to one loop; those of all loops share their series.
class OperationMetrics {
 public:
  OperationMetrics(prometheus::Registry& registry, std::string_view operation);

  void CountRequest(Duration latency);
  // For a request that is also counted above. Takes an Error's name.
  void CountError(std::string_view name);

 private:
  std::string operation_;
  prometheus::Counter& requests_;
  prometheus::Histogram& latency_;
  prometheus::Family<prometheus::Counter>& error_family_;
  absl::flat_hash_map<std::string_view, prometheus::Counter*> errors_;
};

}  // namespace roundel::router
