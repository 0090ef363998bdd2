#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>

#include "router/dynamodb/protocol.h"
#include "router/metrics.h"

namespace roundel::router::http {

// The metrics of every operation that one thread has answered.
class Recorder {
 public:
  explicit Recorder(prometheus::Registry& registry) : registry_(registry) {}

  void Record(const dynamodb::Response& response, Duration latency) {
    OperationMetrics& metrics =
        operations_.try_emplace(response.operation, registry_, response.operation).first->second;
    metrics.CountRequest(latency);
    if (!response.error.empty()) metrics.CountError(response.error);
  }

 private:
  prometheus::Registry& registry_;
  absl::flat_hash_map<std::string_view, OperationMetrics> operations_;
};

}  // namespace roundel::router::http
