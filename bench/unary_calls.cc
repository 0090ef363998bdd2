#include "bench/unary_calls.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <vector>

#include "bench/cork.h"
#include "bench/grpc_queue.h"

namespace roundel::bench {

using google::protobuf::MessageLite;

// Fewer than are usually in flight, so that the server has work while more are made.
constexpr size_t kMaxCallsPerWrite = 16;

struct UnaryCalls::State {
  struct Call {
    std::optional<grpc::ClientContext> context;
    std::unique_ptr<grpc::ClientAsyncResponseReader<MessageLite>> reader;  // Lives in `context`.
    MessageLite* response = nullptr;
    grpc::Status status;
  };

  explicit State(const Connection& connection)
      : timeout(connection.timeout), security(connection.security), calls(connection.slots) {}

  void SendPrepared() {
    const Cork cork;
    for (Call* call : prepared) {
      call->reader->StartCall();
      call->reader->Finish(call->response, &call->status, call);
    }
    prepared.clear();
  }

  Duration timeout;
  client::Security security;
  grpc::CompletionQueue queue;
  std::vector<grpc::TemplatedGenericStub<MessageLite, MessageLite>> stubs;
  uint64_t started = 0;
  std::vector<Call> calls;
  std::vector<Call*> prepared;
};

UnaryCalls::UnaryCalls(const Connection& connection) : state_(std::make_unique<State>(connection)) {
  for (const std::string& endpoint : connection.endpoints) {
    state_->stubs.emplace_back(OpenChannel(endpoint, connection.security));
  }
}

UnaryCalls::~UnaryCalls() {
  state_->SendPrepared();
  for (State::Call& call : state_->calls) {
    if (call.context) call.context->TryCancel();
  }
  Drain(state_->queue);
}

void UnaryCalls::Start(Slot slot, const std::string& method, const MessageLite& request,
                       MessageLite& response) {
  State::Call& call = state_->calls[slot];
  grpc::ClientContext& context = call.context.emplace();
  context.set_deadline(std::chrono::system_clock::now() + state_->timeout);
  client::PresentKey(state_->security, context);
  auto& stub = state_->stubs[state_->started++ % state_->stubs.size()];
  call.reader = stub.PrepareUnaryCall(&context, method, request, &state_->queue);
  call.response = &response;
  state_->prepared.push_back(&call);
  if (state_->prepared.size() == kMaxCallsPerWrite) state_->SendPrepared();
}

std::optional<UnaryCalls::Ended> UnaryCalls::Next(Instant until) {
  std::optional<QueueEvent> event;
  if (!state_->prepared.empty()) event = NextEvent(state_->queue, Instant());
  if (!event) {
    state_->SendPrepared();
    event = NextEvent(state_->queue, until);
  }
  if (!event) return std::nullopt;
  auto* call = static_cast<State::Call*>(event->tag);
  call->reader.reset();
  call->context.reset();
  return Ended{.slot = static_cast<Slot>(call - state_->calls.data()),
               .code = static_cast<absl::StatusCode>(call->status.error_code()),
               .message = call->status.error_message(),
               .details = call->status.error_details()};
}

}  // namespace roundel::bench
