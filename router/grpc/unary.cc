#include "router/grpc/unary.h"

#include <grpcpp/support/async_unary_call.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/status.h"
#include "net/grpc_loop.h"
#include "router/grpc/buffers.h"
#include "router/grpc/credentials.h"
#include "router/grpc/desk.h"

namespace roundel::router::rpc {
namespace {

constexpr Duration kLongestMargin = 250ms;
// HTTP/2 lets so much be sent before the client reads any.
constexpr size_t kFirstWindowBytes = 65535;

// Owns itself while gRPC holds its tag, and belongs to its coroutine in between.
class UnaryCall final : public net::Completion {
 public:
  static void Await(const Entrance& entrance, const Method& method) {
    auto* call = new UnaryCall(entrance, method);
    entrance.service.RequestUnary(method, call->context_, call->request_, call->responder_,
                                  entrance.queue, call->tag());
  }

  void Done(bool ok) override {
    std::unique_ptr<UnaryCall> self(this);
    if (succeeded_ && !ok) entrance_.desk.NoteUnheard(method_);
    const bool arrived = ok && !ticket_;
    if (!arrived) return;
    Await(entrance_, method_);
    ticket_.emplace(entrance_.desk);
    entrance_.desk.Spawn(Serve(std::move(self)));
  }
  void Discard() override { delete this; }

 private:
  UnaryCall(const Entrance& entrance, const Method& method)
      : entrance_(entrance), method_(method) {}

  Task<> Serve(std::unique_ptr<UnaryCall> self) {
    Exchange exchange;
    const Duration timeout = Timeout();
    absl::Status admitted = Admit(exchange, timeout);
    const Credentials credentials = CredentialsOf(context_);
    co_await entrance_.desk.Answer(method_, credentials, exchange, *ticket_, std::move(admitted),
                                   timeout);
    Finish(exchange.response(), self.release()->tag());
  }

  absl::Status Admit(Exchange& exchange, Duration timeout) {
    const size_t bytes = request_.Length();
    ticket_->Add(bytes);
    RETURN_IF_ERROR(CheckRequestSize(bytes));
    RETURN_IF_ERROR(entrance_.desk.Admit());
    if (timeout < Duration::zero()) {
      return absl::UnavailableError("The deadline passed before the request could run");
    }
    return Parse(request_, method_.RequestIn(exchange.request()));
  }

  // It ends a little early, so that the client hears why the call failed before it gives up.
  Duration Timeout() const {
    const WallTime deadline = context_.deadline();
    if (deadline == WallTime::max()) return Duration::zero();
    const Duration left = deadline - entrance_.desk.loop().WallClock();
    return left - std::min(left / 10, kLongestMargin);
  }

  void Finish(v1::PipelineResponse& response, void* finished) {
    if (response.has_failure()) {
      ticket_->AddResponse(0);
      responder_.FinishWithError(ToGrpcStatus(*response.mutable_failure()), finished);
      return;
    }
    succeeded_ = true;
    const grpc::ByteBuffer bytes = Serialize(method_.ResponseIn(response));
    ticket_->AddResponse(bytes.Length());
    if (bytes.Length() > kFirstWindowBytes) CancelIfUnread();
    responder_.Finish(bytes, grpc::Status::OK, finished);
  }

  void CancelIfUnread() {
    unread_ = std::make_shared<grpc::ServerContext*>(&context_);
    entrance_.desk.loop().After(Desk::kLongestWrite, [unread = std::weak_ptr(unread_)] {
      if (const auto context = unread.lock()) (*context)->TryCancel();
    });
  }

  Entrance entrance_;
  const Method& method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
  std::optional<Desk::Ticket> ticket_;            // From when the call arrives.
  std::shared_ptr<grpc::ServerContext*> unread_;  // Tells a timer whether the call still exists.
  bool succeeded_ = false;
};

}  // namespace

// One call of each method is awaited, and the rest wait in gRPC for their turn. More would cost
// time: Debian's gRPC searches a queue's outstanding tags whenever one completes.
void AcceptUnaryCalls(const Entrance& entrance) {
  for (const Method& method : Methods()) UnaryCall::Await(entrance, method);
}

}  // namespace roundel::router::rpc
