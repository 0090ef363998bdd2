#include "router/metrics.h"

namespace roundel::router {

OperationMetrics::OperationMetrics(prometheus::Registry& registry, std::string_view operation)
    : operation_(operation),
      requests_(prometheus::BuildCounter()
                    .Name("roundel_requests_total")
                    .Help("Requests that the router has answered, with or without an error.")
                    .Register(registry)
                    .Add({{"operation", operation_}})),
      latency_(prometheus::BuildHistogram()
                   .Name("roundel_request_duration_seconds")
                   .Help("The time from reading a request to having its answer.")
                   .Register(registry)
                   .Add({{"operation", operation_}},
                        prometheus::Histogram::BucketBoundaries{0.00025, 0.0005, 0.001, 0.0025,
                                                                0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                                0.5, 1, 2.5, 5, 10})),
      error_family_(prometheus::BuildCounter()
                        .Name("roundel_request_errors_total")
                        .Help("Requests that failed, by DynamoDB's name for the error.")
                        .Register(registry)) {}

void OperationMetrics::CountRequest(Duration latency) {
  requests_.Increment();
  latency_.Observe(Seconds(latency));
}

void OperationMetrics::CountError(std::string_view name) {
  prometheus::Counter*& counter = errors_[name];
  if (counter == nullptr) {
    counter = &error_family_.Add({{"operation", operation_}, {"error", std::string(name)}});
  }
  counter->Increment();
}

}  // namespace roundel::router
