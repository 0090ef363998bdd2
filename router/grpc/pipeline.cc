#include "router/grpc/pipeline.h"

#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/grpc/failure.h"
#include "router/grpc/messages.h"

namespace roundel::router::rpc {
namespace {

constexpr size_t kMaxStreams = 1024;
// A stream is not read while it holds this much, running or waiting to be written. A request that
// runs counts with the room for its response.
constexpr size_t kMaxStreamRequests = 256;
constexpr size_t kMaxStreamBytes = size_t{64} << 20;
// For a router that cannot check keys. Its streams then go on, so that requests fail in their time.
constexpr Duration kKeyPatience = 250ms;

// One coroutine reads the stream, and each request has one of its own.
class Pipeline {
 public:
  Pipeline(Desk& desk, net::GrpcCall& call)
      : desk_(desk), call_(call), credentials_(CredentialsIn(call.authorization())) {}

  Task<net::GrpcStatus> Run() {
    call_.Greet();
    co_await EndIfStranger();
    Progress progress{.pipeline = *this};
    while (true) {
      while (requests_ >= kMaxStreamRequests || bytes_ >= kMaxStreamBytes) co_await progress;
      std::optional<std::string> request = co_await call_.Read();
      if (!request) break;
      desk_.Spawn(Counted(Serve(*std::move(request))));
    }
    while (requests_ > 0) co_await progress;
    if (!refusal_.ok()) co_return ToGrpcStatus(refusal_);
    co_return EndingAfterRead(call_);
  }

 private:
  // The end of any request.
  struct Progress : std::suspend_always {
    void await_suspend(std::coroutine_handle<> reader) const { pipeline.reader_ = reader; }
    Pipeline& pipeline;
  };

  Task<> Counted(Task<> request) {
    ++requests_;
    co_await request;
    --requests_;
    if (reader_) std::exchange(reader_, {}).resume();  // It may destroy the pipeline.
  }

  void Refuse(const absl::Status& why) {
    refusal_.Update(why);
    call_.StopReading(why);
  }

  // Each request is checked too. This keeps those without a key from holding streams and Tickets.
  Task<> EndIfStranger() {
    const absl::StatusOr<Caller> caller =
        co_await desk_.keyring().Identify(credentials_, kKeyPatience);
    if (absl::IsUnauthenticated(caller.status())) Refuse(caller.status());
  }

  Task<> Serve(std::string request) {
    Desk::Ticket ticket(desk_);
    ticket.Add(request.size());
    std::string response;
    {
      Exchange exchange;
      const absl::Status parsed = Parse(std::exchange(request, {}), exchange.request());
      if (!parsed.ok()) {
        Refuse(parsed);  // There is no tag to answer under.
        co_return;
      }
      bytes_ += ticket.bytes();
      if (const Method* method = MethodOf(exchange.request())) {
        absl::Status admitted = CheckRequestSize(ticket.bytes());
        admitted.Update(desk_.Admit());
        const Duration timeout = std::chrono::milliseconds(exchange.request().timeout_millis());
        const size_t room = RoomFor(*method, exchange.request());
        bytes_ += room;
        co_await desk_.Answer(*method, credentials_, exchange, ticket, std::move(admitted),
                              timeout);
        bytes_ -= room;
      } else {
        FillFailure(Invalid("The PipelineRequest holds no request that this router knows"),
                    *exchange.response().mutable_failure());
      }
      exchange.response().set_tag(exchange.request().tag());
      response = net::Framed(exchange.response());
    }
    ticket.AddResponse(response.size());
    bytes_ += response.size();
    co_await call_.Write(std::move(response));
    bytes_ -= ticket.bytes();
  }

  Desk& desk_;
  net::GrpcCall& call_;
  Credentials credentials_;
  size_t requests_ = 0;  // Read, and not yet answered on the wire.
  size_t bytes_ = 0;     // What their Tickets hold, or will reserve.
  std::coroutine_handle<> reader_;
  absl::Status refusal_;
};

}  // namespace

Task<net::GrpcStatus> Pipelines::Serve(net::GrpcCall& call) {
  if (open_ == kMaxStreams) co_return ToGrpcStatus(RouterOverloaded());
  ++open_;
  Pipeline pipeline(desk_, call);
  net::GrpcStatus ending = co_await pipeline.Run();
  --open_;
  co_return ending;
}

}  // namespace roundel::router::rpc
