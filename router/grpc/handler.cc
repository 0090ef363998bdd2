#include "router/grpc/handler.h"

#include "base/status.h"
#include "router/errors.h"
#include "router/grpc/dispatch.h"
#include "router/grpc/exchange.h"
#include "router/grpc/failure.h"
#include "router/grpc/messages.h"

namespace roundel::router::rpc {
namespace {

// The messages and the trees of items, for each byte of a request.
constexpr size_t kParsedFactor = 24;
constexpr size_t kLargeBatchBytes = 2 << 20;

struct Outcome {
  // Empty if the call is to end with `ending` instead.
  std::string response;
  net::GrpcStatus ending;
  // For the metrics. Empty on success.
  std::string_view error;
};

Outcome Failure(const Received& request, const absl::Status& status) {
  v1::PipelineResponse envelope;
  Outcome outcome{.error = FillFailure(status, *envelope.mutable_failure())};
  if (request.tag) {
    envelope.set_tag(*request.tag);
    outcome.response = net::Framed(envelope);
  } else {
    outcome.ending = ToGrpcStatus(*envelope.mutable_failure());
  }
  return outcome;
}

Task<absl::Status> Failed(absl::Status why) { co_return why; }

Task<absl::Status> ParseAndDispatch(Router& router, const Received& request, const Caller& caller,
                                    Admission::Ticket& ticket, Exchange& exchange) {
  const Method& method = request.method;
  const int field = method.request_field->number();
  if (field == v1::PipelineRequest::kBatchWriteItem && request.message.size() > kLargeBatchBytes) {
    return DispatchLargeBatch(router, caller, request.message, exchange.response(), ticket);
  }
  absl::Status status =
      Parse(request.bytes, request.tag ? exchange.request() : method.RequestIn(exchange.request()));
  if (status.ok() && exchange.request().request_case() != field) {
    status = Invalid("The PipelineRequest holds no request that this router knows");
  }
  if (!status.ok()) return Failed(std::move(status));
  return Dispatch(router, caller, exchange.request(), exchange.response(), ticket);
}

Task<> Serve(Router& router, const Received& request, const Caller& caller,
             Admission::Ticket& ticket, Outcome& outcome) {
  Exchange exchange;
  const Method& method = request.method;
  const absl::Status status = co_await ParseAndDispatch(router, request, caller, ticket, exchange);
  if (status.ok()) {
    exchange.response().set_tag(request.tag.value_or(0));
    outcome.response =
        net::Framed(request.tag ? exchange.response() : method.ResponseIn(exchange.response()));
  } else {
    outcome = Failure(request, status);
  }
  ticket.NoteMoved(outcome.response.size());
}

}  // namespace

Handler::Handler(Scheduler& scheduler, prometheus::Registry& registry) : scheduler_(scheduler) {
  metrics_.reserve(Methods().size());
  for (const Method& method : Methods()) metrics_.emplace_back(registry, method.name);
}

Task<absl::StatusOr<Caller>> Handler::Identify(net::GrpcCall& call, const Credentials& credentials,
                                               Duration patience) {
  absl::StatusOr<Caller> caller = co_await keyring().Identify(credentials, patience);
  if (caller.ok()) call.MarkAuthenticated();
  co_return caller;
}

Task<net::GrpcStatus> Handler::Answer(net::GrpcCall& call, Received request,
                                      absl::StatusOr<Caller> caller, Backlog& backlog) {
  const Instant start = loop().Now();
  Memory& memory = scheduler_.memory();
  Budget::Share body(memory.bodies);
  absl::Status refusal = CheckRequestSize(request.bytes.size());
  if (closed_) refusal.Update(RouterStopping());
  refusal.Update(caller.status());
  if (request.timeout < Duration::zero()) {
    refusal.Update(absl::UnavailableError("The deadline passed before the request could run"));
  }
  if (!body.Resize(Admission::UnlessSmall(request.bytes.size())))
    refusal.Update(RouterOverloaded());

  Outcome outcome;
  std::optional<Admission::Ticket> ticket;
  size_t counted = 0;
  if (refusal.ok()) {
    const Job job{
        .operation = request.method.name,
        .table = request.table,
        .key_id = caller->key_id(),
        .bytes = request.bytes.size(),
        .parsed_bytes = kParsedFactor * request.bytes.size(),
        .timeout = request.timeout == Duration::zero() ? kDefaultTimeout : request.timeout,
        .waited = request.waited,
        .holds_back_sender = request.tag && request.timeout == Duration::zero(),
        .abandoned = &call.abandoned()};
    backlog.bytes += counted = LargestAnswerBytes(job);
    ticket.emplace(scheduler_.admission(), scheduler_.RequestFor(job));
    Admission::Ticket& place = *ticket;
    if (job.holds_back_sender) ++backlog.waiting;
    const bool admitted = co_await place;
    if (job.holds_back_sender) --backlog.waiting;
    if (job.holds_back_sender && place.waited()) backlog.on_turn();
    const auto serve = [&](Router& router) {
      return Serve(router, request, *caller, place, outcome);
    };
    if (admitted) {
      Task<> running = scheduler_.Run(place, serve);
      co_await running;
    } else {
      refusal = RouterOverloaded();
    }
    // Answers that were not foreseen must not pile up without bound. A write has been made by now.
    if (Admission::UnlessSmall(outcome.response.size()) > 0 &&
        memory.work.used() > memory.work.limit() + memory.bodies.limit()) {
      refusal = absl::DeadlineExceededError("The router has no room to hold the answer; try again");
    }
  }
  if (!refusal.ok()) outcome = Failure(request, refusal);
  if (ticket) ticket->Finish(outcome.response.size());

  OperationMetrics& metrics = metrics_[request.method.index];
  metrics.CountRequest(loop().Now() - start);
  if (!outcome.error.empty()) metrics.CountError(outcome.error);
  backlog.bytes += outcome.response.size() - counted;
  counted = outcome.response.size();
  if (counted > 0) co_await call.Write(std::move(outcome.response));
  backlog.bytes -= counted;
  co_return std::move(outcome.ending);
}

}  // namespace roundel::router::rpc
