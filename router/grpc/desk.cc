#include "router/grpc/desk.h"

#include "router/errors.h"
#include "router/grpc/dispatch.h"
#include "router/grpc/failure.h"
#include "router/router.h"

namespace roundel::router::rpc {

Desk::Ticket::~Ticket() {
  if (desk_ == nullptr) return;
  --desk_->requests_;
  desk_->bytes_ -= bytes_;
}

void Desk::Ticket::Add(size_t bytes) {
  bytes_ += bytes;
  desk_->bytes_ += bytes;
}

Desk::Desk(Router& router, prometheus::Registry& registry) : router_(router) {
  metrics_.reserve(Methods().size());
  for (const Method& method : Methods()) metrics_.emplace_back(registry, method.name);
}

absl::Status Desk::Admit() const {
  if (closed_) return RouterStopping();
  if (requests_ > kMaxRequests || bytes_ > kMaxBytes) return RouterOverloaded();
  return absl::OkStatus();
}

Task<> Desk::Answer(const Method& method, Exchange& exchange, absl::Status admitted,
                    Duration timeout) {
  const Instant start = loop().Now();
  if (timeout == Duration::zero()) timeout = kDefaultTimeout;
  absl::Status status = std::move(admitted);
  if (status.ok()) {
    status = co_await Dispatch(router_, exchange.request(), exchange.response(), timeout);
  }

  OperationMetrics& metrics = metrics_[method.index];
  metrics.CountRequest(loop().Now() - start);
  if (!status.ok()) metrics.CountError(FillFailure(status, *exchange.response().mutable_failure()));
}

Loop& Desk::loop() { return router_.loop(); }

}  // namespace roundel::router::rpc
