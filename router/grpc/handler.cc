#include "router/grpc/handler.h"

#include <google/protobuf/arena.h>

#include <algorithm>
#include <array>

#include "base/protobuf_compat.h"
#include "base/status.h"
#include "router/errors.h"
#include "router/grpc/failure.h"
#include "router/grpc/messages.h"
#include "router/grpc/peek.h"

namespace roundel::router::rpc {
namespace {

// The messages and the trees of items, for each byte of a request.
constexpr size_t kParsedFactor = 24;
constexpr size_t kLargeBatchBytes = 2 << 20;
constexpr Duration kLongestMargin = 250ms;

// A request and its response, on an arena that needs no allocation for those of usual size.
class Exchange {
 public:
  Exchange()
      : arena_(block_.data(), block_.size()),
        request_(NewMessage<v1::PipelineRequest>(arena_)),
        response_(NewMessage<v1::PipelineResponse>(arena_)) {}

  v1::PipelineRequest& request() { return *request_; }
  v1::PipelineResponse& response() { return *response_; }

 private:
  alignas(8) std::array<char, 2048> block_;
  google::protobuf::Arena arena_;
  v1::PipelineRequest* request_;
  v1::PipelineResponse* response_;
};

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

Task<absl::Status> ParseAndRun(MethodContext context, const Received& request, Exchange& exchange) {
  const Method& method = request.method;
  const int field = method.request_field->number();
  if (field == v1::PipelineRequest::kBatchWriteItem && request.message.size() > kLargeBatchBytes) {
    return RunLargeBatch(context, request.message, *exchange.response().mutable_batch_write_item());
  }
  absl::Status status =
      Parse(request.bytes, request.tag ? exchange.request() : method.RequestIn(exchange.request()));
  if (status.ok() && exchange.request().request_case() != field) {
    status = Invalid("The PipelineRequest holds no request that this router knows");
  }
  if (!status.ok()) return Finished(std::move(status));
  return method.run(context, method.RequestIn(exchange.request()),
                    method.ResponseIn(exchange.response()));
}

Task<> Serve(Router& router, const Received& request, const Caller& caller,
             Admission::Ticket& ticket, Outcome& outcome) {
  Exchange exchange;
  const Method& method = request.method;
  const MethodContext context{router, caller, ticket};
  const absl::Status status = co_await ParseAndRun(context, request, exchange);
  if (status.ok()) {
    exchange.response().set_tag(request.tag.value_or(0));
    outcome.response =
        net::Framed(request.tag ? exchange.response() : method.ResponseIn(exchange.response()));
  } else {
    outcome = Failure(request, status);
  }
  ticket.NoteMoved(outcome.response.size());
}

// It ends a little early, so that the client hears why the call failed before it gives up. As in
// Received::timeout, zero is no deadline, and less is one that has passed.
Duration TimeoutOf(const net::GrpcCall& call, Instant now) {
  if (!call.deadline()) return Duration::zero();
  const Duration left = *call.deadline() - now;
  return left <= Duration::zero() ? -1ns : left - std::min(left / 10, kLongestMargin);
}

}  // namespace

Handler::Handler(Scheduler& scheduler, prometheus::Registry& registry) : scheduler_(scheduler) {
  metrics_.reserve(Methods().size());
  for (const Method& method : Methods()) metrics_.emplace_back(registry, method.operation.name);
}

Task<absl::StatusOr<Caller>> Handler::Identify(net::GrpcCall& call, const Operation& operation,
                                               const Credentials& credentials, Duration patience) {
  absl::StatusOr<Caller> caller = co_await keyring().Identify(credentials, patience);
  if (caller.ok()) call.MarkAuthenticated();
  if (absl::IsUnauthenticated(caller.status())) {
    log().Refuse(TraceOf(call, operation), credentials.key_id, DescribeError(caller.status()).name);
  }
  co_return caller;
}

Task<net::GrpcStatus> Handler::ServeUnary(const Method& method, net::GrpcCall& call) {
  // First, so that nothing from a client without a key is waited for or inflated.
  const Credentials credentials = CredentialsIn(call.authorization());
  const Duration timeout = TimeoutOf(call, loop().Now());
  absl::StatusOr<Caller> caller = co_await Identify(
      call, method.operation, credentials, timeout == Duration::zero() ? kDefaultTimeout : timeout);
  // Without a key the message stays unread, and Answer only counts and sends the refusal.
  std::optional<std::string> bytes = "";
  if (caller.ok()) bytes = co_await call.ReadRequest();
  if (!bytes) co_return EndingAfterRead(call);

  const Received request{.method = method,
                         .bytes = *bytes,
                         .message = *bytes,
                         .table = PeekTable(method, *bytes),
                         .timeout = TimeoutOf(call, loop().Now())};
  Backlog backlog;
  co_return co_await Answer(call, request, std::move(caller), backlog);
}

Task<net::GrpcStatus> Handler::Answer(net::GrpcCall& call, Received request,
                                      absl::StatusOr<Caller> caller, Backlog& backlog) {
  Trace trace = TraceOf(call, request.method.operation);
  if (caller.ok()) caller->Attach(trace);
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
        .operation = request.method.operation,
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
    if (place.waited()) trace.queued = loop().Now() - trace.began;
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
  metrics.CountRequest(loop().Now() - trace.began);
  if (!outcome.error.empty()) metrics.CountError(outcome.error);
  log().Finish(trace, outcome.error);
  // The real response now counts in place of the room that was set aside for it.
  backlog.bytes -= counted;
  counted = outcome.response.size();
  backlog.bytes += counted;
  if (counted > 0) co_await call.Write(std::move(outcome.response));
  backlog.bytes -= counted;
  co_return std::move(outcome.ending);
}

}  // namespace roundel::router::rpc
