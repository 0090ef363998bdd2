#include "router/grpc/desk.h"

#include <algorithm>

#include "router/errors.h"
#include "router/grpc/dispatch.h"
#include "router/grpc/failure.h"
#include "router/router.h"

namespace roundel::router::rpc {

size_t RoomFor(const Method& method, const v1::PipelineRequest& request) {
  if (LargestResponseBytes(method.name) == 0) return 0;
  size_t items = request.transact_get_items().gets().size() +
                 request.batch_execute_statement().statements().size() +
                 request.execute_transaction().statements().size();
  for (const v1::TableKeys& table : request.batch_get_item().tables()) items += table.keys().size();
  return LargestResponseBytes(method.name, items);
}

Desk::Ticket::~Ticket() {
  if (desk_ == nullptr) return;
  --desk_->requests_;
  desk_->bytes_ -= bytes_;
}

void Desk::Ticket::Add(size_t bytes) {
  bytes_ += bytes;
  desk_->bytes_ += bytes;
}

void Desk::Ticket::AddResponse(size_t bytes) {
  Add(bytes);
  if (room_.bytes() > 0) room_.Resize(bytes);
}

Desk::Desk(Router& router, prometheus::Registry& registry)
    : router_(router), room_(router.loop(), kRoomBytes) {
  metrics_.reserve(Methods().size());
  for (const Method& method : Methods()) metrics_.emplace_back(registry, method.name);
}

absl::Status Desk::Admit() const {
  if (closed_) return RouterStopping();
  if (requests_ > kMaxRequests || bytes_ > kMaxBytes) return RouterOverloaded();
  return absl::OkStatus();
}

Task<> Desk::Answer(const Method& method, Exchange& exchange, Ticket& ticket, absl::Status admitted,
                    Duration timeout) {
  const Instant start = loop().Now();
  if (timeout == Duration::zero()) timeout = kDefaultTimeout;
  absl::Status status = std::move(admitted);
  if (const size_t room = status.ok() ? RoomFor(method, exchange.request()) : 0; room > 0) {
    const Duration patience = std::min(timeout / 2, kDefaultTimeout);
    const bool reserved = co_await ticket.room_.Reserve(room, patience);
    if (!reserved) status = RouterOverloaded();
    timeout -= std::min(loop().Now() - start, patience);
  }
  if (status.ok()) {
    status = co_await Dispatch(router_, exchange.request(), exchange.response(), timeout);
  }

  OperationMetrics& metrics = metrics_[method.index];
  metrics.CountRequest(loop().Now() - start);
  if (!status.ok()) metrics.CountError(FillFailure(status, *exchange.response().mutable_failure()));
}

Loop& Desk::loop() { return router_.loop(); }

}  // namespace roundel::router::rpc
