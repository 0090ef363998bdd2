#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "bench/transport.h"
#include "net/grpc/wire.h"

namespace roundel::bench {
namespace {

// The router times each request out itself. Only if it is this late, too, is it given up on.
constexpr Duration kRouterLateness = 1s;
// A request is sent within this fraction of its time, or not at all.
constexpr int kSendWithin = 4;
// So much may wait in the connection, from where it cannot be taken back.
constexpr size_t kMaxUndrainedBytes = 64 << 10;

// One endpoint's Pipeline call, which is begun when there is something to send.
class Stream {
 public:
  Stream(GrpcCalls& calls, size_t endpoint, std::deque<v1::PipelineResponse>& answers)
      : calls_(calls), endpoint_(endpoint), answers_(answers) {}

  void Send(const v1::PipelineRequest& request, Instant now, Duration timeout) {
    if (!std::exchange(begun_, true)) {
      calls_.BeginStream(endpoint_, endpoint_, "/roundel.v1.Roundel/Pipeline");
    }
    unsent_.push_back({net::Framed(request), request.tag(), now + timeout / kSendWithin});
    unanswered_[request.tag()] = now + timeout;
    // The router has stopped reading. What is sent after a long wait would be answered too late.
    for (; unsent_.front().send_by < now; unsent_.pop_front()) {
      unanswered_.erase(unsent_.front().tag);
      Fail(unsent_.front().tag, absl::StatusCode::kDeadlineExceeded,
           "the stream had no room in time");
    }
    Write();
  }

  void Handle(const GrpcCalls::Event& event) {
    switch (event.kind) {
      case GrpcCalls::Event::Kind::kMessage:
        OnAnswer(event.text);
        break;
      case GrpcCalls::Event::Kind::kDrained:
        undrained_bytes_ = 0;
        Write();
        break;
      case GrpcCalls::Event::Kind::kEnded:
        for (const auto& [tag, deadline] : std::exchange(unanswered_, {})) {
          Fail(tag, event.code, "the stream ended: " + event.text);
        }
        unsent_.clear();
        undrained_bytes_ = 0;
        begun_ = false;
    }
  }

  // That fails every request in flight.
  void CancelIfOverdue(Instant now) {
    const auto overdue = [&](const auto& request) {
      return request.second + kRouterLateness <= now;
    };
    if (std::ranges::any_of(unanswered_, overdue)) {
      calls_.Cancel(endpoint_, absl::StatusCode::kDeadlineExceeded, "no answer in time");
    }
  }

 private:
  struct Unsent {
    std::string framed;
    uint64_t tag;
    Instant send_by;
  };

  void Write() {
    for (; !unsent_.empty() && undrained_bytes_ < kMaxUndrainedBytes; unsent_.pop_front()) {
      undrained_bytes_ += unsent_.front().framed.size();
      calls_.Write(endpoint_, unsent_.front().framed);
    }
  }

  void OnAnswer(const std::string& message) {
    v1::PipelineResponse answer;
    if (!answer.ParseFromString(message)) {
      calls_.Cancel(endpoint_, absl::StatusCode::kInternal, "an answer is malformed");
    } else if (const auto request = unanswered_.extract(answer.tag())) {
      if (answer.has_failure() || std::chrono::steady_clock::now() <= request.mapped()) {
        answers_.push_back(std::move(answer));
      } else {
        Fail(request.key(), absl::StatusCode::kDeadlineExceeded, "the answer came too late");
      }
    }
  }

  void Fail(uint64_t tag, absl::StatusCode code, const std::string& why) {
    v1::PipelineResponse& answer = answers_.emplace_back();
    answer.set_tag(tag);
    answer.mutable_failure()->set_code(static_cast<int>(code));
    answer.mutable_failure()->set_message(why);
  }

  GrpcCalls& calls_;
  size_t endpoint_;  // It is the call's slot too.
  std::deque<v1::PipelineResponse>& answers_;
  bool begun_ = false;
  std::deque<Unsent> unsent_;
  size_t undrained_bytes_ = 0;
  absl::flat_hash_map<uint64_t, Instant> unanswered_;  // Their deadlines, by tag.
};

class StreamTransport : public Transport {
 public:
  StreamTransport(std::unique_ptr<GrpcCalls> calls, const Connection& connection)
      : calls_(std::move(calls)), timeout_(connection.timeout) {
    for (size_t i = 0; i < connection.endpoints.size(); ++i) {
      streams_.emplace_back(*calls_, i, answers_);
    }
  }

  void Send(const v1::PipelineRequest& request) override {
    streams_[sent_++ % streams_.size()].Send(request, std::chrono::steady_clock::now(), timeout_);
  }

  const v1::PipelineResponse* Receive(Instant until) override {
    CancelOverdueStreams();
    while (answers_.empty()) {
      const std::optional<GrpcCalls::Event> event = calls_->Next(until);
      if (!event) return nullptr;
      streams_[event->slot].Handle(*event);
    }
    answer_ = std::move(answers_.front());
    answers_.pop_front();
    return &answer_;
  }

 private:
  void CancelOverdueStreams() {
    const Instant now = std::chrono::steady_clock::now();
    if (now < next_check_) return;
    next_check_ = now + kRouterLateness / 2;
    for (Stream& stream : streams_) stream.CancelIfOverdue(now);
  }

  std::unique_ptr<GrpcCalls> calls_;
  Duration timeout_;
  std::deque<v1::PipelineResponse> answers_;
  v1::PipelineResponse answer_;
  std::vector<Stream> streams_;
  uint64_t sent_ = 0;
  Instant next_check_;
};

}  // namespace

std::unique_ptr<Transport> MakeStreamTransport(std::unique_ptr<GrpcCalls> calls,
                                               const Connection& connection) {
  return std::make_unique<StreamTransport>(std::move(calls), connection);
}

}  // namespace roundel::bench
