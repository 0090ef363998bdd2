#include <absl/container/flat_hash_map.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "bench/grpc_queue.h"
#include "bench/transport.h"

namespace roundel::bench {
namespace {

// The router times each request out itself. Only if it is this late, too, is it given up on.
constexpr Duration kRouterLateness = 1s;
// A request is sent within this fraction of its time, or not at all.
constexpr int kSendWithin = 4;

// One endpoint's Pipeline call, which is opened when there is something to send.
class Stream {
 public:
  // Every tag that it gives the queue is one of these.
  using Handler = std::function<void(bool ok)>;

  Stream(const std::string& endpoint, const client::Security& security,
         grpc::CompletionQueue& queue, std::deque<v1::PipelineResponse>& answers)
      : security_(security),
        stub_(OpenChannel(endpoint, security)),
        queue_(queue),
        answers_(answers) {}

  void Enqueue(const v1::PipelineRequest& request, Instant now, Duration timeout) {
    if (!call_) Open();
    const grpc::Slice bytes(request.SerializeAsString());
    call_->unsent.push_back({{&bytes, 1}, request.tag(), now + timeout / kSendWithin});
    call_->unanswered[request.tag()] = now + timeout;
    // The router has stopped reading. What is sent after a long wait would be answered too late.
    for (; call_->unsent.front().send_by < now; call_->unsent.pop_front()) {
      call_->unanswered.erase(call_->unsent.front().tag);
      TimeOut(call_->unsent.front().tag, "the stream had no room in time");
    }
  }

  bool CanWrite() const {
    return call_ && !call_->unsent.empty() && !call_->writing && !call_->broken;
  }

  // Sets about sending all that is enqueued, in as few packets as it fits.
  void Write() {
    if (!CanWrite()) return;
    grpc::WriteOptions options;
    if (call_->unsent.size() > 1) options.set_buffer_hint();
    call_->writing = true;
    call_->stream->Write(call_->unsent.front().bytes, options, &on_written_);
    call_->unsent.pop_front();
  }

  // Fails every request in flight.
  void Cancel() {
    if (call_) call_->context.TryCancel();
  }

  void CancelIfOverdue(Instant now) {
    const auto overdue = [&](const auto& request) {
      return request.second + kRouterLateness <= now;
    };
    if (call_ && std::ranges::any_of(call_->unanswered, overdue)) Cancel();
  }

 private:
  struct Unsent {
    grpc::ByteBuffer bytes;
    uint64_t tag;
    Instant send_by;
  };

  struct Call {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, v1::PipelineResponse>> stream;
    std::deque<Unsent> unsent;
    absl::flat_hash_map<uint64_t, Instant> unanswered;  // Their deadlines, by tag.
    v1::PipelineResponse incoming;
    grpc::Status status;
    bool writing = true;  // At first, the headers.
    bool broken = false;
    bool finished = false;
  };

  void Open() {
    call_ = std::make_unique<Call>();
    client::PresentKey(security_, call_->context);
    call_->stream = stub_.PrepareCall(&call_->context, "/roundel.v1.Roundel/Pipeline", &queue_);
    call_->stream->StartCall(&on_written_);
    call_->stream->Read(&call_->incoming, &on_read_);
  }

  void OnWritten(bool ok) {
    call_->writing = false;
    call_->broken |= !ok;
    Write();
    CloseIfDone();
  }

  void OnRead(bool ok) {
    if (!ok) {
      call_->broken = true;
      call_->stream->Finish(&call_->status, &on_finished_);
      return;
    }
    if (const auto request = call_->unanswered.extract(call_->incoming.tag())) {
      if (call_->incoming.has_failure() || std::chrono::steady_clock::now() <= request.mapped()) {
        answers_.push_back(std::move(call_->incoming));
      } else {
        TimeOut(request.key(), "the answer came too late");
      }
    }
    call_->stream->Read(&call_->incoming, &on_read_);
  }

  void TimeOut(uint64_t tag, const char* why) {
    v1::PipelineResponse& answer = answers_.emplace_back();
    answer.set_tag(tag);
    answer.mutable_failure()->set_code(grpc::StatusCode::DEADLINE_EXCEEDED);
    answer.mutable_failure()->set_message(why);
  }

  void OnFinished() {
    call_->finished = true;
    CloseIfDone();
  }

  void CloseIfDone() {
    if (!call_->finished || call_->writing) return;
    for (const auto& [tag, give_up] : call_->unanswered) {
      v1::PipelineResponse& answer = answers_.emplace_back();
      answer.set_tag(tag);
      answer.mutable_failure()->set_code(call_->status.error_code());
      answer.mutable_failure()->set_message("the stream ended: " + call_->status.error_message());
    }
    call_.reset();
  }

  client::Security security_;
  grpc::TemplatedGenericStub<grpc::ByteBuffer, v1::PipelineResponse> stub_;
  grpc::CompletionQueue& queue_;
  std::deque<v1::PipelineResponse>& answers_;
  std::unique_ptr<Call> call_;
  Handler on_written_ = [this](bool ok) { OnWritten(ok); };
  Handler on_read_ = [this](bool ok) { OnRead(ok); };
  Handler on_finished_ = [this](bool /*ok*/) { OnFinished(); };
};

class StreamTransport : public Transport {
 public:
  explicit StreamTransport(const Connection& connection) : timeout_(connection.timeout) {
    for (const std::string& endpoint : connection.endpoints) {
      streams_.emplace_back(endpoint, connection.security, queue_, answers_);
    }
  }

  ~StreamTransport() override {
    for (Stream& stream : streams_) stream.Cancel();
    Drain(queue_);
  }

  void Send(const v1::PipelineRequest& request) override {
    streams_[sent_++ % streams_.size()].Enqueue(request, std::chrono::steady_clock::now(),
                                                timeout_);
  }

  const v1::PipelineResponse* Receive(Instant until) override {
    CancelOverdueStreams();
    while (answers_.empty()) {
      const std::optional<QueueEvent> event = WriteAndWait(until);
      if (!event) return nullptr;
      (*static_cast<Stream::Handler*>(event->tag))(event->ok);
    }
    answer_ = std::move(answers_.front());
    answers_.pop_front();
    return &answer_;
  }

 private:
  // Answers that have arrived go first, so that the requests which follow them leave together.
  std::optional<QueueEvent> WriteAndWait(Instant until) {
    if (std::ranges::any_of(streams_, &Stream::CanWrite)) {
      if (const auto ready = NextEvent(queue_, Instant())) return ready;
      for (Stream& stream : streams_) stream.Write();
    }
    return NextEvent(queue_, until);
  }

  void CancelOverdueStreams() {
    const Instant now = std::chrono::steady_clock::now();
    if (now < next_check_) return;
    next_check_ = now + kRouterLateness / 2;
    for (Stream& stream : streams_) stream.CancelIfOverdue(now);
  }

  Duration timeout_;
  grpc::CompletionQueue queue_;
  std::deque<v1::PipelineResponse> answers_;
  v1::PipelineResponse answer_;
  std::deque<Stream> streams_;
  uint64_t sent_ = 0;
  Instant next_check_;
};

}  // namespace

std::unique_ptr<Transport> MakeStreamTransport(const Connection& connection) {
  return std::make_unique<StreamTransport>(connection);
}

}  // namespace roundel::bench
