#include "router/grpc/pipeline.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/grpc/failure.h"
#include "router/grpc/messages.h"
#include "router/grpc/peek.h"

namespace roundel::router::rpc {
namespace {

constexpr size_t kMaxStreams = 1024;
// A stream is not read while it holds this much, running or waiting to be written.
constexpr size_t kMaxStreamRequests = 256;
constexpr size_t kMaxStreamBytes = size_t{64} << 20;
// For a router that cannot check keys. Its streams then go on, so that requests fail in their time.
constexpr Duration kKeyPatience = 250ms;
constexpr Operation kPipeline{.name = "Pipeline"};

// One coroutine reads the stream, and each request has one of its own.
class Pipeline {
 public:
  Pipeline(Handler& handler, net::GrpcCall& call)
      : handler_(handler), call_(call), credentials_(CredentialsIn(call.authorization())) {}

  Task<net::GrpcStatus> Run() {
    call_.SendHeaders();
    co_await EndIfUnauthenticated();
    Progress progress{.pipeline = *this};
    while (true) {
      while (is_full()) co_await progress;
      std::optional<std::string> request = co_await call_.Read();
      if (!request) break;
      handler_.Spawn(Counted(Serve(*std::move(request), call_.arrival())));
    }
    while (requests_ > 0) co_await progress;
    if (!refusal_.ok()) co_return ToGrpcStatus(refusal_);
    co_return EndingAfterRead(call_);
  }

 private:
  // The end of any request, or of its wait.
  struct Progress : std::suspend_always {
    void await_suspend(std::coroutine_handle<> reader) const { pipeline.reader_ = reader; }
    Pipeline& pipeline;
  };

  bool is_full() const {
    return requests_ >= kMaxStreamRequests || backlog_.bytes >= kMaxStreamBytes ||
           backlog_.waiting > 0;
  }

  Task<> Counted(Task<> request) {
    ++requests_;
    co_await request;
    --requests_;
    WakeReader();
  }

  // It may destroy the pipeline, once no request is left.
  void WakeReader() {
    if (reader_) std::exchange(reader_, {}).resume();
  }

  void Refuse(const absl::Status& why) {
    refusal_.Update(why);
    call_.StopReading(why);
  }

  // Each request is checked too. This keeps those without a key from holding streams.
  Task<> EndIfUnauthenticated() {
    const absl::StatusOr<Caller> caller =
        co_await handler_.Identify(call_, kPipeline, credentials_, kKeyPatience);
    if (absl::IsUnauthenticated(caller.status())) Refuse(caller.status());
  }

  Task<> Serve(std::string bytes, Instant arrival) {
    const Envelope envelope = PeekEnvelope(bytes);
    if (envelope.method == nullptr) {
      co_await AnswerUnknown(envelope, bytes);
      co_return;
    }
    const Duration timeout = std::chrono::milliseconds(envelope.timeout_millis);
    // A client that sets no timeout is patient, and may send as far ahead as it likes.
    const Duration waited = timeout == Duration::zero() ? timeout : handler_.loop().Now() - arrival;
    const Received request{.method = *envelope.method,
                           .bytes = bytes,
                           .tag = envelope.tag,
                           .message = envelope.whole ? envelope.request : "",
                           .table = PeekTable(*envelope.method, envelope.request),
                           .timeout = timeout,
                           .waited = waited};
    backlog_.bytes += bytes.size();
    absl::StatusOr<Caller> caller = co_await handler_.Identify(
        call_, envelope.method->operation, credentials_,
        timeout == Duration::zero() ? kDefaultTimeout : std::min(timeout, cluster::kLongestCall));
    co_await handler_.Answer(call_, request, std::move(caller), backlog_);
    backlog_.bytes -= bytes.size();
  }

  Task<> AnswerUnknown(const Envelope& envelope, std::string_view bytes) {
    // It holds no request, so parsing it makes no trees.
    v1::PipelineRequest request;
    if (const absl::Status parsed = Parse(bytes, request); !parsed.ok()) {
      Refuse(parsed);  // There is no tag to answer under.
      co_return;
    }
    v1::PipelineResponse response;
    response.set_tag(envelope.tag);
    FillFailure(Invalid("The PipelineRequest holds no request that this router knows"),
                *response.mutable_failure());
    co_await call_.Write(net::Framed(response));
  }

  Handler& handler_;
  net::GrpcCall& call_;
  Credentials credentials_;
  size_t requests_ = 0;  // Read, and not yet answered on the wire.
  Backlog backlog_{.on_turn = [this] { WakeReader(); }};
  std::coroutine_handle<> reader_;
  absl::Status refusal_;
};

}  // namespace

Task<net::GrpcStatus> Pipelines::Serve(net::GrpcCall& call) {
  if (open_ == kMaxStreams) co_return ToGrpcStatus(RouterOverloaded());
  ++open_;
  Pipeline pipeline(handler_, call);
  net::GrpcStatus ending = co_await pipeline.Run();
  --open_;
  co_return ending;
}

}  // namespace roundel::router::rpc
