#include "router/grpc/local_door.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "base/check.h"
#include "router/errors.h"
#include "router/grpc/failure.h"
#include "router/grpc/methods.h"

namespace roundel::router {
namespace {

// No access key has so short an id.
constexpr std::string_view kLocalKeyId = "local";

const rpc::Method& MethodTaking(const google::protobuf::Message& request) {
  const auto found = std::ranges::find_if(rpc::Methods(), [&](const rpc::Method& method) {
    return method.request_field->message_type() == request.GetDescriptor();
  });
  CHECK(found != rpc::Methods().end(), "no unary method takes this request");
  return *found;
}

v1::Failure LocalCancellation() {
  v1::Failure failure;
  failure.set_code(static_cast<int>(absl::StatusCode::kCancelled));
  failure.set_message("the call was cancelled");
  return failure;
}

}  // namespace

// It has messages of its own, since its caller may leave before it ends.
struct LocalDoor::LocalCall {
  Task<> Run(Router& router, Admission::Ticket& ticket) {
    const Caller caller = Caller::Internal();
    const rpc::MethodContext context{router, caller, ticket};
    v1::PipelineResponse envelope;
    Message& message = method->ResponseIn(envelope);
    status = co_await method->run(context, *request, message);
    // Items are filled in as raw fields, which show only once the message is parsed again.
    response = message.SerializeAsString();
    ticket.NoteMoved(response.size());
  }

  const rpc::Method* method = nullptr;
  std::unique_ptr<Message> request;
  size_t request_bytes = 0;
  Duration timeout{};
  std::atomic<bool> abandoned = false;

  // The loops' until `done`.
  std::string response;
  absl::Status status;

  std::mutex mutex;
  std::condition_variable_any finished;
  bool done = false;  // Guarded by mutex.
};

v1::Failure LocalDoor::Call(const Message& request, Message& response, Duration timeout,
                            const std::stop_token& stop) {
  if (stop.stop_requested()) return LocalCancellation();
  const auto call = std::make_shared<LocalCall>();
  call->method = &MethodTaking(request);
  call->request.reset(request.New());
  call->request->CopyFrom(request);
  call->request_bytes = request.ByteSizeLong();
  call->timeout = timeout;
  scheduler_.router().loop().Post([this, call] { tasks_.Spawn(Serve(call)); });

  std::unique_lock lock(call->mutex);
  if (!call->finished.wait(lock, stop, [&call] { return call->done; })) {
    call->abandoned = true;
    return LocalCancellation();
  }
  v1::Failure failure;
  if (call->status.ok() && !response.ParseFromString(call->response)) {
    call->status = absl::InternalError("the router's response cannot be parsed");
  }
  if (!call->status.ok()) rpc::FillFailure(call->status, failure);
  return failure;
}

Task<> LocalDoor::Serve(std::shared_ptr<LocalCall> call) {
  const Job job{.operation = call->method->operation,
                .key_id = kLocalKeyId,
                .bytes = call->request_bytes,
                .timeout = call->timeout,
                .abandoned = &call->abandoned};
  Admission::Ticket ticket(scheduler_.admission(), scheduler_.RequestFor(job));
  const bool admitted = co_await ticket;
  const auto serve = [&](Router& router) { return call->Run(router, ticket); };
  if (admitted) {
    Task<> running = scheduler_.Run(ticket, serve);
    co_await running;
  } else {
    call->status = RouterOverloaded();
  }
  ticket.Finish(call->response.size());
  const std::lock_guard lock(call->mutex);
  call->done = true;
  call->finished.notify_all();
}

}  // namespace roundel::router
