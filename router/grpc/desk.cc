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
    : router_(router), triage_(Methods().size()), room_(router.loop(), kRoomBytes) {
  metrics_.reserve(Methods().size());
  for (const Method& method : Methods()) metrics_.emplace_back(registry, method.name);
}

absl::Status Desk::Admit() const {
  if (closed_) return RouterStopping();
  if (requests_ > kMaxRequests || bytes_ > kMaxBytes) return RouterOverloaded();
  return absl::OkStatus();
}

Task<> Desk::Answer(const Method& method, const Credentials& credentials, Exchange& exchange,
                    Ticket& ticket, absl::Status admitted, Duration timeout) {
  const Instant start = loop().Now();
  if (timeout == Duration::zero()) timeout = kDefaultTimeout;
  absl::Status status = std::move(admitted);
  Caller caller;
  if (status.ok()) {
    absl::StatusOr<Caller> identified =
        co_await keyring().Identify(credentials, std::min(timeout, cluster::kLongestCall));
    status = identified.status();
    if (status.ok()) caller = *std::move(identified);
  }
  if (const size_t room = status.ok() ? RoomFor(method, exchange.request()) : 0; room > 0) {
    const Duration patience = std::min(timeout / 2, kDefaultTimeout);
    const bool reserved = co_await ticket.room_.Reserve(room, patience);
    if (!reserved) status = RouterOverloaded();
  }
  Triage& triage = triage_[method.index];
  const Instant ready = loop().Now();
  const Duration left = timeout - (ready - start);
  if (status.ok() && !triage.Begin(ready, left)) status = RouterOverloaded();
  const bool runs = status.ok();
  if (runs) {
    status = co_await Dispatch(router_, caller, exchange.request(), exchange.response(), left);
    triage.End();
  }

  const Duration taken = loop().Now() - start;
  if (status.ok()) triage.NoteSuccess(taken);
  if (runs && taken >= timeout) triage.NoteMissedDeadline(start + taken);
  OperationMetrics& metrics = metrics_[method.index];
  metrics.CountRequest(taken);
  if (!status.ok()) metrics.CountError(FillFailure(status, *exchange.response().mutable_failure()));
}

void Desk::NoteUnheard(const Method& method) {
  triage_[method.index].NoteMissedDeadline(loop().Now());
}

Loop& Desk::loop() { return router_.loop(); }

Keyring& Desk::keyring() { return router_.keyring(); }

}  // namespace roundel::router::rpc
