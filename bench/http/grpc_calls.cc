#include "bench/http/grpc_calls.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <boost/asio/write.hpp>
#include <deque>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/status.h"
#include "bench/http/sockets.h"
#include "net/grpc/wire.h"
#include "net/http/text.h"

namespace roundel::bench {
namespace {

using Event = GrpcCalls::Event;
using Field = std::pair<std::string_view, std::string_view>;
using Fields = absl::InlinedVector<Field, 8>;

// Fewer than are usually in flight, so that the server has work while more are made.
constexpr size_t kMaxRequestsPerWrite = 16;
constexpr size_t kBytesPerTransfer = 256 << 10;
// Answers are read as they come, so the server need never wait for a window.
constexpr int32_t kWindowBytes = 1 << 30;
// After an endpoint has refused a connection, its calls fail at once for so long.
constexpr Duration kRedialPause = 50ms;
// `grpc-timeout` has eight digits.
constexpr std::chrono::milliseconds kLongestTimeout{99'999'999};

void Must(int result) { CHECK(result >= 0, "nghttp2 has no memory, or was misused"); }

std::string_view TextOf(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies the bytes, and does not change them.
uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
}

// One connection and its calls. Its handlers keep it alive.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  Channel(Dialler& dialler, size_t endpoint, std::deque<Event>& events);

  void Dial();
  // False once it has ended, or the server has asked for no more calls.
  bool takes_calls() const {
    return !ended_ && nghttp2_session_check_request_allowed(session_.get()) != 0;
  }
  bool refused_lately() const { return ended_ && !heard_ && TimeNow() < made_ + kRedialPause; }
  // Returns the call's stream. With a `request`, no other follows.
  int32_t Begin(Slot slot, const Fields& headers, std::optional<std::string> request);
  // These do nothing to a call that has ended.
  void Write(int32_t stream, std::string_view bytes);
  void Abandon(int32_t stream, absl::StatusCode code, std::string_view why);
  // Sends what the calls have made ready.
  void Flush();

 private:
  struct Call {
    Slot slot;
    bool streams;
    std::string outbox;
    size_t sent = 0;
    net::Deframer inbox;
    // How it ends, as far as the server has said.
    Event end{.kind = Event::Kind::kEnded, .slot = slot, .code = absl::StatusCode::kUnavailable};
  };

  static nghttp2_session* NewSession(Channel& channel);
  Call* Find(int32_t stream);
  ssize_t Fill(int32_t stream, std::span<char> space, uint32_t& flags);
  void OnHeader(int32_t stream, std::string_view name, std::string_view value);
  void OnData(int32_t stream, std::string_view bytes);
  void OnClosed(int32_t stream, uint32_t error);
  void Read();
  void OnRead(error_code error, size_t bytes);
  void End(std::string_view why);
  void Fail(Slot slot) {
    events_.push_back({Event::Kind::kEnded, slot, *ended_, absl::StatusCode::kUnavailable});
  }

  Dialler& dialler_;
  const size_t endpoint_;
  const Instant made_ = TimeNow();
  std::deque<Event>& events_;
  Socket socket_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  absl::flat_hash_map<int32_t, Call> calls_;
  std::string input_ = std::string(kBytesPerTransfer, '\0');
  std::string output_;
  bool writing_ = true;               // Until it has connected.
  bool heard_ = false;                // A frame of HTTP/2.
  std::optional<std::string> ended_;  // Why.
};

Channel::Channel(Dialler& dialler, size_t endpoint, std::deque<Event>& events)
    : dialler_(dialler),
      endpoint_(endpoint),
      events_(events),
      socket_(dialler.io()),
      session_(NewSession(*this), nghttp2_session_del) {
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowBytes};
  Must(nghttp2_submit_settings(session_.get(), 0, &window, 1));
  Must(nghttp2_session_set_local_window_size(session_.get(), 0, 0, kWindowBytes));
}

nghttp2_session* Channel::NewSession(Channel& channel) {
  nghttp2_session_callbacks* callbacks = nullptr;
  Must(nghttp2_session_callbacks_new(&callbacks));
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame*, void* self) {
        static_cast<Channel*>(self)->heard_ = true;
        return 0;
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks,
      [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
         const uint8_t* value, size_t value_size, uint8_t, void* self) {
        static_cast<Channel*>(self)->OnHeader(frame->hd.stream_id, TextOf(name, name_size),
                                              TextOf(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, uint8_t, int32_t stream, const uint8_t* bytes, size_t size, void* self) {
        static_cast<Channel*>(self)->OnData(stream, TextOf(bytes, size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, int32_t stream, uint32_t error, void* self) {
        static_cast<Channel*>(self)->OnClosed(stream, error);
        return 0;
      });
  nghttp2_session* session = nullptr;
  Must(nghttp2_session_client_new(&session, callbacks, &channel));
  nghttp2_session_callbacks_del(callbacks);
  return session;
}

void Channel::Dial() {
  dialler_.Dial(endpoint_, socket_, [self = shared_from_this()](error_code error) {
    if (error) {
      self->End(error.message());
      return;
    }
    self->writing_ = false;
    self->Read();
    self->Flush();
  });
}

int32_t Channel::Begin(Slot slot, const Fields& headers, std::optional<std::string> request) {
  if (ended_) {
    Fail(slot);
    return 0;
  }
  absl::InlinedVector<nghttp2_nv, 8> fields;
  for (const auto& [name, value] : headers) {
    fields.push_back({BytesOf(name), BytesOf(value), name.size(), value.size(), 0});
  }
  const nghttp2_data_provider body{.read_callback = [](nghttp2_session*, int32_t stream,
                                                       uint8_t* space, size_t size, uint32_t* flags,
                                                       nghttp2_data_source*, void* self) {
    return static_cast<Channel*>(self)->Fill(stream, {reinterpret_cast<char*>(space), size},
                                             *flags);
  }};
  const int32_t stream =
      nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, nullptr);
  Must(stream);
  calls_.emplace(
      stream, Call{.slot = slot, .streams = !request, .outbox = std::move(request).value_or("")});
  return stream;
}

void Channel::Write(int32_t stream, std::string_view bytes) {
  Call* const call = Find(stream);
  if (call == nullptr) return;
  // It fails, harmlessly, if nghttp2 has yet to find the outbox empty.
  if (call->outbox.empty()) nghttp2_session_resume_data(session_.get(), stream);
  call->outbox += bytes;
}

void Channel::Abandon(int32_t stream, absl::StatusCode code, std::string_view why) {
  const auto call = calls_.extract(stream);
  if (!call) return;
  Must(nghttp2_submit_rst_stream(session_.get(), 0, stream, NGHTTP2_CANCEL));
  events_.push_back({Event::Kind::kEnded, call.mapped().slot, std::string(why), code});
  // The kernel's attempts to connect grow to a minute apart, which would outlast an outage.
  if (!heard_) End("no connection in time");
}

Channel::Call* Channel::Find(int32_t stream) {
  const auto found = calls_.find(stream);
  return found == calls_.end() ? nullptr : &found->second;
}

ssize_t Channel::Fill(int32_t stream, std::span<char> space, uint32_t& flags) {
  Call* const call = Find(stream);
  if (call == nullptr || call->outbox.empty()) return NGHTTP2_ERR_DEFERRED;
  const size_t filled = call->outbox.copy(space.data(), space.size(), call->sent);
  call->sent += filled;
  if (call->sent == call->outbox.size()) {
    call->outbox.clear();
    call->sent = 0;
    if (call->streams) {
      events_.push_back({Event::Kind::kDrained, call->slot});
    } else {
      flags |= NGHTTP2_DATA_FLAG_EOF;
    }
  }
  return static_cast<ssize_t>(filled);
}

void Channel::OnHeader(int32_t stream, std::string_view name, std::string_view value) {
  Call* const call = Find(stream);
  if (call == nullptr) return;
  Event& end = call->end;
  if (int code = 0; name == "grpc-status" && absl::SimpleAtoi(std::string(value), &code)) {
    end.code = static_cast<absl::StatusCode>(code);
  } else if (name == "grpc-message") {
    end.text = net::http::PercentDecode(value);
  } else if (name == "grpc-status-details-bin") {
    if (!absl::Base64Unescape(std::string(value), &end.details)) end.details.clear();
  } else if (name == ":status" && value != "200") {
    end.text = fmt::format("{} answered with HTTP status {}", dialler_.address(endpoint_), value);
  }
}

void Channel::OnData(int32_t stream, std::string_view bytes) {
  Call* const call = Find(stream);
  if (call == nullptr) return;
  for (call->inbox.Add(bytes); call->inbox.ready();) {
    absl::StatusOr<std::string> message = call->inbox.Take();
    if (!message.ok()) {
      Abandon(stream, message.status().code(), MessageOf(message.status()));
      return;
    }
    events_.push_back({Event::Kind::kMessage, call->slot, *std::move(message)});
  }
}

void Channel::OnClosed(int32_t stream, uint32_t error) {
  const auto call = calls_.extract(stream);
  if (!call) return;
  Event& end = events_.emplace_back(std::move(call.mapped().end));
  if (end.code == absl::StatusCode::kUnavailable && end.text.empty()) {
    end.text = fmt::format("{} closed the call: {}", dialler_.address(endpoint_),
                           nghttp2_http2_strerror(error));
  }
}

void Channel::Read() {
  socket_.Use([&](auto& stream) {
    stream.async_read_some(asio::buffer(input_),
                           [self = shared_from_this()](error_code error, size_t bytes) {
                             self->OnRead(error, bytes);
                           });
  });
}

void Channel::OnRead(error_code error, size_t bytes) {
  if (error || nghttp2_session_mem_recv(session_.get(), BytesOf(input_), bytes) < 0 ||
      nghttp2_session_want_read(session_.get()) == 0) {
    End(heard_ ? "the connection has ended" : "it does not speak gRPC, or only in TLS");
    return;
  }
  Read();
  // One that takes calls is flushed with the next of them.
  if (!takes_calls()) Flush();
}

void Channel::Flush() {
  if (writing_ || ended_) return;
  for (output_.clear(); output_.size() < kBytesPerTransfer;) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
    Must(static_cast<int>(size));
    if (size == 0) break;
    output_ += TextOf(bytes, size);
  }
  if (output_.empty()) return;
  writing_ = true;
  socket_.Use([&](auto& stream) {
    asio::async_write(stream, asio::buffer(output_),
                      [self = shared_from_this()](error_code error, size_t /*bytes*/) {
                        self->writing_ = false;
                        error ? self->End(error.message()) : self->Flush();
                      });
  });
}

void Channel::End(std::string_view why) {
  if (ended_) return;
  ended_ = fmt::format("{}: {}", dialler_.address(endpoint_), why);
  socket_.tcp.close();
  for (const auto& [stream, call] : std::exchange(calls_, {})) Fail(call.slot);
}

class Http2Calls final : public GrpcCalls {
 public:
  explicit Http2Calls(const Connection& connection)
      : timeout_(connection.timeout),
        timeout_text_(fmt::format(
            "{}m", std::min(std::chrono::ceil<std::chrono::milliseconds>(timeout_), kLongestTimeout)
                       .count())),
        scheme_(connection.security.authority.empty() ? "http" : "https"),
        channels_(connection.endpoints.size()),
        calls_(std::max(connection.slots, channels_.size())) {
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
    calls_[slot].deadline = TimeNow() + timeout_;
    deadlines_.emplace_back(calls_[slot].deadline, slot);
    NoteRequest();
  }

  void BeginStream(Slot slot, size_t endpoint, std::string_view method) override {
    Begin(slot, endpoint, HeadersOf(endpoint, method), std::nullopt);
  }

  void Write(Slot slot, std::string_view framed) override {
    calls_[slot].channel->Write(calls_[slot].stream, framed);
    NoteRequest();
  }

  void Cancel(Slot slot) override {
    calls_[slot].channel->Abandon(calls_[slot].stream, absl::StatusCode::kCancelled, "cancelled");
  }

  std::optional<Event> Next(Instant until) override {
    while (events_.empty()) {
      Flush();
      if (!events_.empty()) break;
      dialler_.Wait(deadlines_.empty() ? until : std::min(until, deadlines_.front().first));
      const Instant now = TimeNow();
      Expire(now);
      if (now >= until && events_.empty()) return std::nullopt;
    }
    Event event = std::move(events_.front());
    events_.pop_front();
    if (event.kind == Event::Kind::kEnded) calls_[event.slot] = {};
    return event;
  }

 private:
  struct Place {
    std::shared_ptr<Channel> channel;
    int32_t stream = 0;
    Instant deadline;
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
    std::shared_ptr<Channel>& channel = channels_[endpoint];
    if (!channel || !(channel->takes_calls() || channel->refused_lately())) {
      channel = std::make_shared<Channel>(dialler_, endpoint, events_);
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
    for (const std::shared_ptr<Channel>& channel : channels_) {
      if (channel) channel->Flush();
    }
  }

  void Expire(Instant now) {
    for (; !deadlines_.empty(); deadlines_.pop_front()) {
      const auto [deadline, slot] = deadlines_.front();
      const Place& call = calls_[slot];
      if (call.deadline != deadline) continue;
      if (deadline > now) break;
      call.channel->Abandon(call.stream, absl::StatusCode::kDeadlineExceeded, "no answer in time");
    }
  }

  const Duration timeout_;
  const std::string timeout_text_;
  const std::string_view scheme_;
  std::string authorization_;
  Dialler dialler_;
  std::deque<Event> events_;
  std::vector<std::shared_ptr<Channel>> channels_;  // Each endpoint's newest.
  std::vector<Place> calls_;                        // By slot.
  std::deque<std::pair<Instant, Slot>> deadlines_;  // In order. Some are of calls that have ended.
  size_t unflushed_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcCalls>> GrpcCalls::Open(const Connection& connection) {
  auto calls = std::make_unique<Http2Calls>(connection);
  RETURN_IF_ERROR(calls->Prepare(connection));
  return calls;
}

}  // namespace roundel::bench
