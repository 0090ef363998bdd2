#include "bench/http/grpc_channel.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <boost/asio/write.hpp>

#include "base/status.h"
#include "net/grpc/nghttp2_glue.h"
#include "net/http/text.h"

namespace roundel::bench {
namespace {

using net::BytesOf;
using net::Must;
using net::TextOf;

constexpr size_t kBytesPerTransfer = 256 << 10;
// Answers are read as they come, so the server need never wait for a window.
constexpr int32_t kWindowBytes = 1 << 30;
// After an endpoint has refused a connection, its calls fail at once for so long.
constexpr Duration kRedialPause = 50ms;

}  // namespace

GrpcChannel::GrpcChannel(Dialler& dialler, size_t endpoint, std::deque<Event>& events)
    : dialler_(dialler),
      endpoint_(endpoint),
      events_(events),
      socket_(dialler.io()),
      session_(NewSession(*this), nghttp2_session_del),
      input_(kBytesPerTransfer, '\0') {
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowBytes};
  Must(nghttp2_submit_settings(session_.get(), 0, &window, 1));
  Must(nghttp2_session_set_local_window_size(session_.get(), 0, 0, kWindowBytes));
}

nghttp2_session* GrpcChannel::NewSession(GrpcChannel& channel) {
  nghttp2_session_callbacks* callbacks = nullptr;
  Must(nghttp2_session_callbacks_new(&callbacks));
  nghttp2_session_callbacks_set_on_frame_recv_callback(
      callbacks, [](nghttp2_session*, const nghttp2_frame*, void* self) {
        static_cast<GrpcChannel*>(self)->heard_ = true;
        return 0;
      });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks,
      [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
         const uint8_t* value, size_t value_size, uint8_t, void* self) {
        static_cast<GrpcChannel*>(self)->OnHeader(frame->hd.stream_id, TextOf(name, name_size),
                                                  TextOf(value, value_size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks,
      [](nghttp2_session*, uint8_t, int32_t stream, const uint8_t* bytes, size_t size, void* self) {
        static_cast<GrpcChannel*>(self)->OnData(stream, TextOf(bytes, size));
        return 0;
      });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](nghttp2_session*, int32_t stream, uint32_t error, void* self) {
        static_cast<GrpcChannel*>(self)->OnClosed(stream, error);
        return 0;
      });
  nghttp2_session* session = nullptr;
  Must(nghttp2_session_client_new(&session, callbacks, &channel));
  nghttp2_session_callbacks_del(callbacks);
  return session;
}

void GrpcChannel::Dial() {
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

bool GrpcChannel::refused_lately() const {
  return ended_ && !heard_ && TimeNow() < made_ + kRedialPause;
}

int32_t GrpcChannel::Begin(Slot slot, const Fields& headers, std::optional<std::string> request) {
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
    return static_cast<GrpcChannel*>(self)->Fill(stream, {reinterpret_cast<char*>(space), size},
                                                 *flags);
  }};
  const int32_t stream =
      nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(), &body, nullptr);
  CHECK(stream > 0, "nghttp2 has no memory, or no stream ids left");
  calls_.emplace(
      stream, Call{.slot = slot, .streams = !request, .outbox = std::move(request).value_or("")});
  return stream;
}

void GrpcChannel::Write(int32_t stream, std::string_view bytes) {
  Call* const call = Find(stream);
  if (call == nullptr) return;
  // It fails, harmlessly, if nghttp2 has yet to find the outbox empty.
  if (call->outbox.empty()) nghttp2_session_resume_data(session_.get(), stream);
  call->outbox += bytes;
}

void GrpcChannel::Abandon(int32_t stream, absl::StatusCode code, std::string_view why) {
  const auto call = calls_.extract(stream);
  if (!call) return;
  Must(nghttp2_submit_rst_stream(session_.get(), 0, stream, NGHTTP2_CANCEL));
  events_.push_back({Event::Kind::kEnded, call.mapped().slot, std::string(why), code});
  // The kernel's attempts to connect grow to a minute apart, which would outlast an outage.
  if (!heard_) End("no connection in time");
}

GrpcChannel::Call* GrpcChannel::Find(int32_t stream) {
  const auto found = calls_.find(stream);
  return found == calls_.end() ? nullptr : &found->second;
}

ssize_t GrpcChannel::Fill(int32_t stream, std::span<char> space, uint32_t& flags) {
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

void GrpcChannel::OnHeader(int32_t stream, std::string_view name, std::string_view value) {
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

void GrpcChannel::OnData(int32_t stream, std::string_view bytes) {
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

void GrpcChannel::OnClosed(int32_t stream, uint32_t error) {
  const auto call = calls_.extract(stream);
  if (!call) return;
  Event& end = events_.emplace_back(std::move(call.mapped().end));
  if (end.code == absl::StatusCode::kUnavailable && end.text.empty()) {
    end.text = fmt::format("{} closed the call: {}", dialler_.address(endpoint_),
                           nghttp2_http2_strerror(error));
  }
}

void GrpcChannel::Read() {
  socket_.Use([&](auto& stream) {
    stream.async_read_some(asio::buffer(input_),
                           [self = shared_from_this()](error_code error, size_t bytes) {
                             self->OnRead(error, bytes);
                           });
  });
}

void GrpcChannel::OnRead(error_code error, size_t bytes) {
  if (error || nghttp2_session_mem_recv(session_.get(), BytesOf(input_), bytes) < 0 ||
      nghttp2_session_want_read(session_.get()) == 0) {
    End(heard_ ? "the connection has ended" : "it does not speak gRPC, or only in TLS");
    return;
  }
  Read();
  // One that takes calls is flushed with the next of them.
  if (!takes_calls()) Flush();
}

void GrpcChannel::Flush() {
  if (writing_ || ended_) return;
  for (output_.clear(); output_.size() < kBytesPerTransfer;) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
    CHECK(size >= 0, "nghttp2 has no memory");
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

void GrpcChannel::End(std::string_view why) {
  if (ended_) return;
  ended_ = fmt::format("{}: {}", dialler_.address(endpoint_), why);
  socket_.tcp.close();
  for (const auto& [stream, call] : std::exchange(calls_, {})) Fail(call.slot);
}

}  // namespace roundel::bench
