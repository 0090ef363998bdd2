#include "router/grpc/subscriptions.h"

#include <google/protobuf/arena.h>
#include <grpcpp/support/async_stream.h>

#include <memory>
#include <utility>

#include "base/status.h"
#include "net/grpc_loop.h"
#include "router/errors.h"
#include "router/grpc/buffers.h"
#include "router/grpc/credentials.h"
#include "router/grpc/desk.h"
#include "router/grpc/streams.h"
#include "router/ops/table_entry.h"

namespace roundel::router::rpc {
namespace {

constexpr size_t kMaxSubscriptions = 256;

// The end of one gRPC operation, for a coroutine to await.
struct Outcome final : net::Completion {
  void Done(bool succeeded) override { ok.Set(succeeded); }

  Eventual<bool> ok;
};

grpc::ByteBuffer SerializeBatch(RecordBatch batch) {
  google::protobuf::Arena arena;
  auto& response = *google::protobuf::Arena::CreateMessage<v1::SubscribeResponse>(&arena);
  Fill(std::move(batch), response);
  return Serialize(response);
}

}  // namespace

struct Subscriptions::Call {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer{&context};
  Credentials credentials;
};

Subscriptions::Subscriptions(const Entrance& entrance, Router& router,
                             prometheus::Registry& registry)
    : entrance_(entrance), router_(router), metrics_(registry, "Subscribe") {
  tasks_.Spawn(AcceptOne());
}

void Subscriptions::Drain() {
  for (Subscription* subscription : pushing_) subscription->Stop(RouterStopping());
}

Task<> Subscriptions::AcceptOne() {
  Call call;
  Outcome arrival;
  entrance_.service.RequestSubscribe(call.context, call.request, call.writer, entrance_.queue,
                                     arrival.tag());
  const bool arrived = co_await arrival.ok;
  if (!arrived) co_return;
  tasks_.Spawn(AcceptOne());

  ++calls_;
  const Instant began = router_.loop().Now();
  absl::StatusOr<SubscriptionStart> start = co_await Open(call);
  metrics_.CountRequest(router_.loop().Now() - began);
  absl::Status status = start.status();
  if (status.ok()) status = co_await Push(call, *std::move(start));
  if (!status.ok()) metrics_.CountError(DescribeError(status).name);

  Outcome finish;
  call.writer.Finish(ToGrpcStatus(status), finish.tag());
  co_await finish.ok;
  --calls_;
}

Answer<SubscriptionStart> Subscriptions::Open(Call& call) {
  if (calls_ > kMaxSubscriptions) co_return RouterOverloaded();
  CO_RETURN_IF_ERROR(entrance_.desk.Admit());
  call.credentials = CredentialsOf(call.context);
  CO_ASSIGN_OR_RETURN(const Caller caller, co_await router_.keyring().Identify(call.credentials));
  CO_RETURN_IF_ERROR(CheckRequestSize(call.request.Length()));
  v1::SubscribeRequest message;
  CO_RETURN_IF_ERROR(Parse(call.request, message));
  SubscribeRequest request = Take(message);
  co_return co_await router_.Execute(caller, std::move(request));
}

// A write ends only when the client has room for it, which is what holds a slow reader's shards
// back. That the client has gone shows at the next write, which a heartbeat brings soon.
Task<absl::Status> Subscriptions::Push(Call& call, SubscriptionStart start) {
  if (entrance_.desk.closed()) co_return RouterStopping();
  const std::string table(PublicNameOf(*start.stream.table));
  const auto subscription =
      std::make_shared<Subscription>(router_.loop(), router_.client(), tasks_, std::move(start));
  pushing_.insert(subscription.get());
  absl::Status status;
  for (bool wanted = true; wanted;) {
    absl::StatusOr<RecordBatch> batch = co_await subscription->Next();
    // The key may have been revoked meanwhile, or the cluster may have got its first.
    const absl::StatusOr<Caller> caller = co_await router_.keyring().Identify(call.credentials);
    status = caller.ok() ? caller->Require(Role::kReadOnly, table) : caller.status();
    status.Update(batch.status());
    if (!status.ok()) break;
    const bool last = batch->last;
    Outcome write;
    call.writer.Write(SerializeBatch(*std::move(batch)), write.tag());
    const bool written = co_await write.ok;
    wanted = written && !last;
  }
  pushing_.erase(subscription.get());
  subscription->Stop(absl::CancelledError());
  co_return status;
}

}  // namespace roundel::router::rpc
