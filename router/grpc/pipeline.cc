#include "router/grpc/pipeline.h"

#include <grpcpp/support/async_stream.h>

#include <deque>
#include <optional>
#include <utility>

#include "base/status.h"
#include "net/grpc_loop.h"
#include "router/errors.h"
#include "router/grpc/buffers.h"
#include "router/grpc/credentials.h"
#include "router/grpc/desk.h"
#include "router/grpc/failure.h"

namespace roundel::router::rpc {
namespace {

constexpr size_t kMaxStreams = 1024;
// A stream is not read while it holds this much, running or waiting to be written. A request that
// runs counts with the room for its response.
constexpr size_t kMaxStreamRequests = 256;
constexpr size_t kMaxStreamBytes = size_t{64} << 20;
constexpr Duration kSweepInterval = 1s;

}  // namespace

// Every event changes the stream's state and calls Advance, which starts whatever is then due.
class Pipelines::Stream {
 public:
  explicit Stream(Pipelines& owner) : owner_(owner), desk_(owner.entrance_.desk) {}

  void Await() {
    const Entrance& entrance = owner_.entrance_;
    entrance.service.RequestPipeline(context_, stream_, entrance.queue, arriving_.Begin());
  }

  // Takes no more requests. The stream ends with the first status given here.
  void End(absl::Status status) {
    if (!ending_) ending_ = std::move(status);
    AdvanceSoon();
  }

  // Call it every kSweepInterval.
  void CancelIfUnread() {
    if (!writing_.pending()) return;
    stalled_for_ += kSweepInterval;
    if (stalled_for_ > Desk::kLongestWrite) context_.TryCancel();
  }

 private:
  class Operation final : public net::Completion {
   public:
    using Then = void (Stream::*)(bool ok);
    Operation(Stream& stream, Then then) : stream_(stream), then_(then) {}

    void* Begin() {
      pending_ = true;
      return tag();
    }
    void Done(bool ok) override {
      pending_ = false;
      (stream_.*then_)(ok);
      stream_.Advance();
    }
    bool pending() const { return pending_; }

   private:
    Stream& stream_;
    Then then_;
    bool pending_ = false;
  };

  struct Reply {
    grpc::ByteBuffer bytes;
    Desk::Ticket ticket;
  };

  void OnArrived(bool ok) {
    if (!ok) {
      ending_ = RouterStopping();
      finished_ = true;
      return;
    }
    ++owner_.open_;
    if (desk_.closed()) End(RouterStopping());
    if (owner_.streams_.size() > kMaxStreams) End(RouterOverloaded());
    owner_.AwaitStream();
    // gRPC would never complete a buffered write that the headers rode on.
    stream_.SendInitialMetadata(greeting_.Begin());
    credentials_ = CredentialsOf(context_);
    desk_.Spawn(EndIfStranger());
  }

  // Each request is checked too. This keeps those without a key from holding the streams.
  Task<> EndIfStranger() {
    ++requests_;
    const absl::StatusOr<Caller> caller = co_await desk_.keyring().Identify(credentials_);
    --requests_;
    if (absl::IsUnauthenticated(caller.status())) End(caller.status());
    AdvanceSoon();
  }

  void OnGreeted(bool ok) {
    if (!ok) End(absl::CancelledError());
  }

  void OnRead(bool ok) {
    if (!ok) End(absl::OkStatus());
    if (!ending_) desk_.Spawn(Serve());
  }

  void OnWritten(bool ok) {
    if (!ok) End(absl::CancelledError());
    stalled_for_ = Duration::zero();
    Release(replies_.front().ticket);
    replies_.pop_front();
  }

  void OnFinished(bool /*ok*/) {
    finished_ = true;
    --owner_.open_;
    owner_.ReportIfDrained();
  }

  Task<> Serve() {
    Exchange exchange;
    const size_t request_bytes = incoming_.Length();
    if (absl::Status parsed = Parse(incoming_, exchange.request()); !parsed.ok()) {
      End(std::move(parsed));  // There is no tag to answer under.
      co_return;
    }
    Desk::Ticket ticket(desk_);
    ++requests_;
    ticket.Add(request_bytes);
    bytes_ += request_bytes;

    if (const Method* method = MethodOf(exchange.request())) {
      absl::Status admitted = CheckRequestSize(request_bytes);
      admitted.Update(desk_.Admit());
      const Duration timeout = std::chrono::milliseconds(exchange.request().timeout_millis());
      const size_t room = RoomFor(*method, exchange.request());
      bytes_ += room;
      co_await desk_.Answer(*method, credentials_, exchange, ticket, std::move(admitted), timeout);
      bytes_ -= room;
    } else {
      FillFailure(Invalid("The PipelineRequest holds no request that this router knows"),
                  *exchange.response().mutable_failure());
    }
    exchange.response().set_tag(exchange.request().tag());
    Queue(exchange.response(), std::move(ticket));
  }

  void Queue(const v1::PipelineResponse& response, Desk::Ticket ticket) {
    Reply& reply = replies_.emplace_back(Serialize(response), std::move(ticket));
    reply.ticket.AddResponse(reply.bytes.Length());
    bytes_ += reply.bytes.Length();
    AdvanceSoon();
  }

  void Release(const Desk::Ticket& ticket) {
    --requests_;
    bytes_ -= ticket.bytes();
  }

  // Until then no write begins a run, so that the replies of one turn of the loop leave together.
  void AdvanceSoon() {
    if (std::exchange(advance_due_, true)) return;
    desk_.loop().Defer([this] {
      advance_due_ = false;
      run_length_ = replies_.size() - (writing_.pending() ? 1 : 0);
      Advance();
    });
  }

  // May destroy the stream.
  void Advance() {
    if (arriving_.pending() || greeting_.pending() || finishing_.pending()) return;
    if (finished_) {
      if (!reading_.pending() && !advance_due_) owner_.streams_.erase(this);
      return;
    }
    if (!ending_ && !reading_.pending() && requests_ < kMaxStreamRequests &&
        bytes_ < kMaxStreamBytes) {
      stream_.Read(&incoming_, reading_.Begin());
    }
    if (run_length_ > 0 && !writing_.pending()) {
      grpc::WriteOptions options;
      if (--run_length_ > 0) options.set_buffer_hint();
      stream_.Write(replies_.front().bytes, options, writing_.Begin());
    }
    if (ending_ && requests_ == 0) stream_.Finish(ToGrpcStatus(*ending_), finishing_.Begin());
  }

  Pipelines& owner_;
  Desk& desk_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  Operation arriving_{*this, &Stream::OnArrived};
  Operation greeting_{*this, &Stream::OnGreeted};
  Operation reading_{*this, &Stream::OnRead};
  Operation writing_{*this, &Stream::OnWritten};
  Operation finishing_{*this, &Stream::OnFinished};

  Credentials credentials_;
  grpc::ByteBuffer incoming_;
  std::deque<Reply> replies_;  // The first may be being written.
  size_t run_length_ = 0;      // How many more of them to write; the last of the run flushes.
  size_t requests_ = 0;        // Read, and not yet answered on the wire.
  size_t bytes_ = 0;           // What their Tickets hold, or will reserve.
  Duration stalled_for_{};     // How long the first reply has been being written.
  std::optional<absl::Status> ending_;
  bool advance_due_ = false;
  bool finished_ = false;
};

Pipelines::Pipelines(const Entrance& entrance) : entrance_(entrance) {
  AwaitStream();
  entrance_.desk.loop().Post([this] { Sweep(); });
}

Pipelines::~Pipelines() = default;

void Pipelines::Drain(std::function<void()> done) {
  for (auto& [key, stream] : streams_) stream->End(RouterStopping());
  on_drained_ = std::move(done);
  ReportIfDrained();
}

void Pipelines::ReportIfDrained() {
  if (open_ == 0 && on_drained_) std::exchange(on_drained_, nullptr)();
}

// One timer for all costs less than setting one for each write.
void Pipelines::Sweep() {
  for (auto& [key, stream] : streams_) stream->CancelIfUnread();
  entrance_.desk.loop().After(kSweepInterval, [this] { Sweep(); });
}

void Pipelines::AwaitStream() {
  auto stream = std::make_unique<Stream>(*this);
  stream->Await();
  const Stream* key = stream.get();
  streams_.emplace(key, std::move(stream));
}

}  // namespace roundel::router::rpc
