#include "router/grpc/subscriptions.h"

#include <google/protobuf/arena.h>

#include <memory>
#include <optional>
#include <utility>

#include "base/protobuf_compat.h"
#include "base/status.h"
#include "router/errors.h"
#include "router/grpc/messages.h"
#include "router/grpc/translate.h"

namespace roundel::router::rpc {
namespace {

constexpr size_t kMaxSubscriptions = 256;
// A position has a few bytes for each shard.
constexpr size_t kMaxSubscribeBytes = 1 << 20;

std::string FramedBatch(RecordBatch batch) {
  google::protobuf::Arena arena;
  auto& response = *NewMessage<v1::SubscribeResponse>(arena);
  FillEach(std::move(batch.records), *response.mutable_records());
  response.set_position(std::move(batch.position));
  return net::Framed(response);
}

}  // namespace

Subscriptions::Subscriptions(Handler& handler, Router& router, prometheus::Registry& registry)
    : handler_(handler),
      router_(router),
      metrics_(registry, Row<SubscribeRequest>::kOperation.name) {}

void Subscriptions::Drain() {
  for (Subscription* subscription : pushing_) subscription->Stop(RouterStopping());
}

Task<net::GrpcStatus> Subscriptions::Serve(net::GrpcCall& call) {
  call.LimitMessages(kMaxSubscribeBytes);
  std::optional<std::string> request = co_await call.ReadRequest();
  if (!request) co_return EndingAfterRead(call);
  const Credentials credentials = CredentialsIn(call.authorization());

  ++calls_;
  Trace trace = handler_.TraceOf(call, Row<SubscribeRequest>::kOperation);
  absl::StatusOr<SubscribeResponse> start =
      co_await Open(call, credentials, trace, *std::move(request));
  metrics_.CountRequest(router_.loop().Now() - trace.began);
  handler_.log().Finish(trace, start.ok() ? "" : DescribeError(start.status()).name);
  absl::Status status = start.status();
  const bool opened = status.ok();
  if (opened) status = co_await Push(call, credentials, trace, *std::move(start));
  if (opened && absl::IsPermissionDenied(status)) {
    trace.began = router_.loop().Now();
    handler_.log().Finish(trace, DescribeError(status).name);
  }
  if (!status.ok()) metrics_.CountError(DescribeError(status).name);
  --calls_;
  co_return ToGrpcStatus(status);
}

Answer<SubscribeResponse> Subscriptions::Open(net::GrpcCall& call, const Credentials& credentials,
                                              Trace& trace, std::string request) {
  if (calls_ > kMaxSubscriptions) co_return RouterOverloaded();
  if (handler_.closed()) co_return RouterStopping();
  CO_ASSIGN_OR_RETURN(Caller caller, co_await handler_.Identify(call, trace.operation, credentials,
                                                                kDefaultTimeout));
  caller.Attach(trace);
  v1::SubscribeRequest message;
  CO_RETURN_IF_ERROR(Parse(request, message));
  co_return co_await router_.Execute(caller, std::move(message));
}

// A write ends only when the client has room for it, which is what holds a slow reader's shards
// back. That the client has gone shows at the next write, which a heartbeat brings soon.
Task<absl::Status> Subscriptions::Push(net::GrpcCall& call, const Credentials& credentials,
                                       Trace& trace, SubscribeResponse start) {
  if (handler_.closed()) co_return RouterStopping();
  call.AllowSlowReader();
  const StreamName stream = start.stream.summary().name;
  const Sandbox* sandbox = nullptr;
  if (router_.sandboxes() != nullptr) {
    CO_ASSIGN_OR_RETURN(sandbox, router_.sandboxes()->Of(ClaimOf(credentials.key_id)));
  }
  const uint64_t resets = sandbox != nullptr ? sandbox->resets.load() : 0;
  const auto subscription = std::make_shared<Subscription>(router_.loop(), router_.ProxyOf(sandbox),
                                                           tasks_, std::move(start));
  pushing_.insert(subscription.get());
  absl::Status status;
  for (bool wanted = true; wanted;) {
    absl::StatusOr<RecordBatch> batch = co_await subscription->Next();
    // The key or a policy may have changed meanwhile, or the cluster may have got its first key.
    absl::StatusOr<Caller> caller =
        co_await handler_.Identify(call, trace.operation, credentials, kDefaultTimeout);
    status = caller.status();
    if (caller.ok()) {
      caller->Attach(trace);
      const Context context{
          .loop = router_.loop(), .proxy = router_.ProxyOf(sandbox), .caller = *caller};
      status = PermissionFor<SubscribeRequest>(context).Records(stream);
    }
    // Its positions are now ahead of the stream, so it would pass over new records.
    if (sandbox != nullptr && sandbox->resets != resets) {
      status.Update(absl::NotFoundError("The stream has ended, since its table was reset"));
    }
    status.Update(batch.status());
    if (!status.ok()) break;
    const bool last = batch->last;
    const bool written = co_await call.Write(FramedBatch(*std::move(batch)));
    wanted = written && !last;
  }
  pushing_.erase(subscription.get());
  subscription->Stop(absl::CancelledError());
  co_return status;
}

}  // namespace roundel::router::rpc
