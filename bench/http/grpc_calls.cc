#include "bench/http/grpc_calls.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "base/status.h"
#include "bench/http/deadlines.h"
#include "bench/http/grpc_channel.h"
#include "bench/http/sockets.h"
#include "net/grpc/wire.h"

namespace roundel::bench {
namespace {

// Fewer than are usually in flight, so that the server has work while more are made.
constexpr size_t kMaxRequestsPerWrite = 16;
// `grpc-timeout` has eight digits.
constexpr std::chrono::milliseconds kLongestTimeout{99'999'999};

class Http2Calls final : public GrpcCalls {
 public:
  explicit Http2Calls(const Connection& connection)
      : timeout_text_(fmt::format(
            "{}m", std::min(std::chrono::ceil<std::chrono::milliseconds>(connection.timeout),
                            kLongestTimeout)
                       .count())),
        scheme_(connection.security.authority.empty() ? "http" : "https"),
        channels_(connection.endpoints.size()),
        calls_(std::max(connection.slots, channels_.size())),
        deadlines_(connection.timeout, calls_.size()) {
    if (const client::Security& key = connection.security; !key.access_key.empty()) {
      authorization_ = fmt::format("Bearer {}:{}", key.access_key, key.secret_key);
    }
  }

  absl::Status Prepare(const Connection& connection) { return dialler_.Prepare(connection, "h2"); }

  void CallOnce(Slot slot, size_t endpoint, std::string_view method,
                const google::protobuf::MessageLite& request) override {
    Fields headers = HeadersOf(endpoint, method);
    headers.emplace_back("grpc-timeout", timeout_text_);
    Begin(slot, endpoint, headers, net::Framed(request));
    deadlines_.Begin(slot, TimeNow());
    NoteRequest();
  }

  void BeginStream(Slot slot, size_t endpoint, std::string_view method) override {
    Begin(slot, endpoint, HeadersOf(endpoint, method), std::nullopt);
  }

  void Write(Slot slot, std::string_view framed) override {
    calls_[slot].channel->Write(calls_[slot].stream, framed);
    NoteRequest();
  }

  void Cancel(Slot slot, absl::StatusCode code, std::string_view why) override {
    calls_[slot].channel->Abandon(calls_[slot].stream, code, why);
  }

  std::optional<Event> Next(Instant until) override {
    while (events_.empty()) {
      Flush();
      if (!events_.empty()) break;
      dialler_.Wait(deadlines_.Limit(until));
      const Instant now = TimeNow();
      Expire(now);
      if (now >= until && events_.empty()) return std::nullopt;
    }
    Event event = std::move(events_.front());
    events_.pop_front();
    if (event.kind == Event::Kind::kEnded) {
      calls_[event.slot] = {};
      deadlines_.End(event.slot);
    }
    return event;
  }

 private:
  using Fields = GrpcChannel::Fields;

  struct Place {
    std::shared_ptr<GrpcChannel> channel;
    int32_t stream = 0;
  };

  Fields HeadersOf(size_t endpoint, std::string_view method) const {
    Fields headers{{":method", "POST"},
                   {":scheme", scheme_},
                   {":path", method},
                   {":authority", dialler_.address(endpoint)},
                   {"content-type", "application/grpc"},
                   {"te", "trailers"}};
    if (!authorization_.empty()) headers.emplace_back("authorization", authorization_);
    return headers;
  }

  void Begin(Slot slot, size_t endpoint, const Fields& headers,
             std::optional<std::string> request) {
    std::shared_ptr<GrpcChannel>& channel = channels_[endpoint];
    if (!channel || !(channel->takes_calls() || channel->refused_lately())) {
      channel = std::make_shared<GrpcChannel>(dialler_, endpoint, events_);
      channel->Dial();
    }
    calls_[slot] = {channel, channel->Begin(slot, headers, std::move(request))};
  }

  void NoteRequest() {
    if (++unflushed_ < kMaxRequestsPerWrite) return;
    Flush();
    dialler_.io().poll();  // The next write cannot begin before this one is known to have ended.
    Expire(TimeNow());     // Next may never run out of events.
  }

  void Flush() {
    unflushed_ = 0;
    for (const std::shared_ptr<GrpcChannel>& channel : channels_) {
      if (channel) channel->Flush();
    }
  }

  void Expire(Instant now) {
    deadlines_.Expire(now, [this](Slot slot) {
      Cancel(slot, absl::StatusCode::kDeadlineExceeded, "no answer in time");
    });
  }

  const std::string timeout_text_;
  const std::string_view scheme_;
  std::string authorization_;
  Dialler dialler_;
  std::deque<Event> events_;
  std::vector<std::shared_ptr<GrpcChannel>> channels_;  // Each endpoint's newest.
  std::vector<Place> calls_;                            // By slot.
  Deadlines deadlines_;
  size_t unflushed_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcCalls>> GrpcCalls::Open(const Connection& connection) {
  auto calls = std::make_unique<Http2Calls>(connection);
  RETURN_IF_ERROR(calls->Prepare(connection));
  return calls;
}

}  // namespace roundel::bench
