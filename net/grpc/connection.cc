#include "net/grpc/connection.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"
#include "net/grpc/nghttp2_glue.h"
#include "net/grpc/server.h"

namespace roundel::net {
namespace {

// A call's window is what holds its client back. The connection's is returned at once, so that a
// call that is not being read does not stop the others.
constexpr uint32_t kCallWindowBytes = 1 << 20;
constexpr int32_t kConnectionWindowBytes = 16 << 20;
constexpr size_t kFewCalls = 64;
constexpr size_t kBytesPerWrite = 64 << 10;
// A client that leaves more frames than this unread is itself not read.
constexpr size_t kMaxQueuedFrames = 4096;
// A client that has vanished must not keep what its calls hold.
constexpr Duration kSilenceBeforePing = 60s;
constexpr Duration kLongestSilence = kSilenceBeforePing + 20s;
constexpr std::array<uint8_t, 8> kFarewellPing = {'f', 'a', 'r', 'e', 'w', 'e', 'l', 'l'};

}  // namespace

struct GrpcConnection::Callbacks {
  static nghttp2_session* NewSession(GrpcConnection& connection) {
    nghttp2_session_callbacks* callbacks = nullptr;
    Must(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, OnHeadersBegin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, OnData);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, OnReceived);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, OnSent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, OnClosed);
    nghttp2_option* options = nullptr;
    Must(nghttp2_option_new(&options));
    nghttp2_option_set_no_auto_window_update(options, 1);
    // gRPC has rules of its own for headers, and forbids failing a call over an odd value.
    nghttp2_option_set_no_http_messaging(options, 1);
    // An overloaded client rightly cancels thousands of calls a second. That gains it nothing,
    // since a call counts against the bounds until its work has ended.
    nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);
    nghttp2_session* session = nullptr;
    Must(nghttp2_session_server_new2(&session, callbacks, &connection, options));
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return session;
  }

  static GrpcConnection& Self(void* self) { return *static_cast<GrpcConnection*>(self); }
  static GrpcCall* CallOf(void* self, int32_t stream) {
    const auto found = Self(self).calls_.find(stream);
    return found == Self(self).calls_.end() ? nullptr : found->second.get();
  }
  static bool OpensCall(const nghttp2_frame& frame) {
    return frame.hd.type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST;
  }
  static bool EndsSide(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int OnHeadersBegin(nghttp2_session* session, const nghttp2_frame* frame, void* self) {
    if (!OpensCall(*frame)) return 0;
    const int32_t stream = frame->hd.stream_id;
    GrpcConnection& connection = Self(self);
    GrpcUsage& usage = connection.server_.usage_;
    const size_t spare = connection.calls_.size() < kFewCalls ? GrpcCall::kSpareCalls : 0;
    const bool has_room = usage.calls < GrpcCall::kMaxCalls + spare &&
                          (connection.authenticated_ || connection.calls_.empty() ||
                           usage.anonymous_calls < GrpcCall::kMaxAnonymousCalls);
    if (has_room) {
      connection.calls_.emplace(stream, std::make_shared<GrpcCall>(connection, stream, usage));
    } else {
      Must(nghttp2_submit_rst_stream(session, 0, stream, NGHTTP2_REFUSED_STREAM));
    }
    return 0;
  }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* self) {
    GrpcCall* const call = CallOf(self, frame->hd.stream_id);
    if (call != nullptr && OpensCall(*frame)) {
      call->OnHeader(TextOf(name, name_size), TextOf(value, value_size));
    }
    return 0;
  }

  static int OnData(nghttp2_session* session, uint8_t /*flags*/, int32_t stream,
                    const uint8_t* bytes, size_t size, void* self) {
    Must(nghttp2_session_consume_connection(session, size));
    if (GrpcCall* call = CallOf(self, stream)) call->OnData(TextOf(bytes, size));
    return 0;
  }

  static int OnReceived(nghttp2_session* session, const nghttp2_frame* frame, void* self) {
    GrpcConnection& connection = Self(self);
    if (frame->hd.type == NGHTTP2_PING && connection.draining_ &&
        std::ranges::equal(frame->ping.opaque_data, kFarewellPing)) {
      Must(nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
                                 NGHTTP2_NO_ERROR, nullptr, 0));
    }
    const auto found = connection.calls_.find(frame->hd.stream_id);
    if (found == connection.calls_.end()) return 0;
    const std::shared_ptr<GrpcCall>& call = found->second;
    if (OpensCall(*frame) && call->OnHeadersEnd()) connection.arrived_.push_back(call);
    if (EndsSide(*frame)) call->OnDataEnd();
    return 0;
  }

  // A call's turn, which is one frame.
  static ssize_t Fill(nghttp2_session* /*session*/, int32_t stream, uint8_t* space, size_t size,
                      uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    GrpcCall* const call = CallOf(self, stream);
    if (call == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t filled = call->TakeOutgoing({reinterpret_cast<char*>(space), size});
    if (!call->outbox_.empty()) Self(self).next_round_.insert(stream);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(filled);
  }

  static int OnSent(nghttp2_session* session, const nghttp2_frame* frame, void* self) {
    const int32_t stream = frame->hd.stream_id;
    // Not sooner, because a ping overtakes whatever is queued.
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX) {
      Must(nghttp2_submit_ping(session, 0, kFarewellPing.data()));
    }
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
      Self(self).server_.LogBreach(
          nghttp2_http2_strerror(frame->goaway.error_code),
          TextOf(frame->goaway.opaque_data, frame->goaway.opaque_data_len));
    }
    // A client that is still sending when its call ends is told to stop.
    if (EndsSide(*frame) && nghttp2_session_get_stream_remote_close(session, stream) == 0) {
      Must(nghttp2_submit_rst_stream(session, 0, stream, NGHTTP2_NO_ERROR));
    }
    return 0;
  }

  static int OnClosed(nghttp2_session* /*session*/, int32_t stream, uint32_t /*error*/,
                      void* self) {
    Self(self).CloseCall(stream);
    return 0;
  }
};

GrpcConnection::GrpcConnection(GrpcServer& server, uint64_t number, Descriptor accepted)
    : server_(server),
      number_(number),
      stream_(server.loop_, std::move(accepted), server.tls_, Stream::Role::kAcceptor, *this),
      session_(Callbacks::NewSession(*this), nghttp2_session_del) {
  const auto settings = std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kCallWindowBytes},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, GrpcCall::kMaxHeaderBytes},
      {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1},
  });
  Must(nghttp2_submit_settings(session_.get(), 0, settings.data(), settings.size()));
  Must(nghttp2_session_set_local_window_size(session_.get(), 0, 0, kConnectionWindowBytes));
}

GrpcConnection::~GrpcConnection() = default;

// The first GOAWAY asks for no more calls. The second, which names the last call, follows the
// answer to a ping, so that no call that was already on its way is dropped.
void GrpcConnection::Drain() {
  if (!heard_) {
    End();
    return;
  }
  draining_ = true;
  for (const auto& [stream, call] : calls_) call->OnDraining();
  Must(nghttp2_submit_shutdown_notice(session_.get()));
  FlushSoon();
}

// The GOAWAY tells the client that the calls which it has sent meanwhile never ran, so that it may
// repeat them on a new connection. It is not waited for.
void GrpcConnection::Dismiss() {
  Must(nghttp2_session_terminate_session(session_.get(), NGHTTP2_NO_ERROR));
  Flush();
  End();
}

void GrpcConnection::Sweep(Instant now, Duration interval) {
  silent_for_ += interval;
  if (silent_for_ > kLongestSilence) {
    Dismiss();
    return;
  }
  if (silent_for_ > kSilenceBeforePing && !std::exchange(pinged_, true)) {
    Must(nghttp2_submit_ping(session_.get(), 0, nullptr));
    FlushSoon();
  }
  std::vector<int32_t> overdue;
  for (const auto& [stream, call] : calls_) {
    if (call->OnSweep(now, interval)) overdue.push_back(stream);
  }
  for (const int32_t stream : overdue) Cancel(stream);
  if (output_.empty()) output_.shrink_to_fit();
}

void GrpcConnection::SendHeaders(int32_t stream, std::span<const Header> headers, bool last) {
  absl::InlinedVector<nghttp2_nv, 6> fields;
  for (const auto& [name, value] : headers) {
    fields.push_back({BytesOf(name), BytesOf(value), name.size(), value.size(), 0});
  }
  Must(nghttp2_submit_headers(session_.get(), last ? NGHTTP2_FLAG_END_STREAM : 0, stream, nullptr,
                              fields.data(), fields.size(), nullptr));
  FlushSoon();
}

void GrpcConnection::SendData(int32_t stream) {
  next_round_.insert(stream);
  FlushSoon();
}

void GrpcConnection::ReturnWindow(int32_t stream, size_t bytes) {
  Must(nghttp2_session_consume_stream(session_.get(), stream, bytes));
  FlushSoon();
}

void GrpcConnection::MarkAuthenticated() {
  if (!std::exchange(authenticated_, true)) server_.anonymous_.erase(number_);
}

void GrpcConnection::Wake(std::coroutine_handle<> waiter) {
  woken_.push_back(waiter);
  FlushSoon();
}

void GrpcConnection::OnReady(uint32_t /*events*/) {
  const std::shared_ptr<GrpcConnection> alive = shared_from_this();
  if (!read_due_) Read();
  FlushSoon();
}

bool GrpcConnection::MayRead() const {
  if (ended_ || !stream_.readable()) return false;
  return lingering_ || nghttp2_session_get_outbound_queue_size(session_.get()) <= kMaxQueuedFrames;
}

// One buffer at a time, so that a fast client does not keep the loop to itself.
void GrpcConnection::Read() {
  if (!MayRead()) return;
  const std::span<char> buffer = server_.read_buffer_;
  const std::optional<size_t> bytes = stream_.Read(buffer);
  if (!bytes) {
    End();
    return;
  }
  if (*bytes == 0 || lingering_) return;
  heard_ = true;
  pinged_ = false;
  silent_for_ = Duration::zero();
  last_read_ = server_.loop_.Now();
  const auto receive = [this](std::string_view piece) {
    return nghttp2_session_mem_recv(session_.get(), BytesOf(piece), piece.size()) >= 0;
  };
  if (!screen_.Pass({buffer.data(), *bytes}, receive)) {
    End();
    return;
  }
  RunDue();
}

void GrpcConnection::FlushSoon() {
  if (ended_ || std::exchange(flush_due_, true)) return;
  server_.loop_.Defer([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Flush();
  });
}

void GrpcConnection::Flush() {
  RunDue();
  while (!ended_ && !lingering_ && (written_ < output_.size() || Gather())) {
    const std::optional<size_t> bytes = stream_.Write(std::string_view(output_).substr(written_));
    if (!bytes) End();
    if (!bytes || *bytes == 0) break;
    written_ += *bytes;
  }
  flush_due_ = false;
  if (ended_) return;

  // Closing while the client still sends would reset the connection, and the client could lose
  // answers that it has yet to read.
  if (output_.empty() && nghttp2_session_want_read(session_.get()) == 0 &&
      !std::exchange(lingering_, true)) {
    stream_.FinishWriting();
    CloseCalls();  // There are some only if the client broke the protocol.
  }
  if (MayRead() && !std::exchange(read_due_, true)) {
    server_.loop_.Post([weak = weak_from_this()] {
      const auto self = weak.lock();
      if (!self) return;
      self->read_due_ = false;
      self->OnReady(0);
    });
  }
}

// Refills the output, and says whether there is any. A writer that is woken here usually ends its
// call, and the status then travels with the response.
bool GrpcConnection::Gather() {
  output_.clear();
  written_ = 0;
  do {
    while (output_.size() < kBytesPerWrite) {
      const uint8_t* bytes = nullptr;
      const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
      if (size < 0) {
        End();
        return false;
      }
      if (size == 0 && !BeginRound()) break;
      output_ += TextOf(bytes, size);
    }
  } while (RunDue());
  return !output_.empty();
}

// Calls send in rounds, a frame each, because nghttp2's own orders starve either the newer calls or
// the older. A round is over when nghttp2 has nothing to send, though the connection has a window.
bool GrpcConnection::BeginRound() {
  if (next_round_.empty() || nghttp2_session_get_remote_window_size(session_.get()) <= 0) {
    return false;
  }
  const nghttp2_data_provider provider{.read_callback = Callbacks::Fill};
  for (const int32_t stream : next_round_) {
    Must(nghttp2_submit_data(session_.get(), 0, stream, &provider));
  }
  next_round_.clear();
  return true;
}

// Returns whether there was anything to run.
bool GrpcConnection::RunDue() {
  const bool any = !arrived_.empty() || !woken_.empty();
  for (std::shared_ptr<GrpcCall>& call : arrived_) server_.Serve(std::move(call));
  arrived_.clear();
  // NOLINTNEXTLINE(modernize-loop-convert): one may wake another.
  for (size_t i = 0; i < woken_.size(); ++i) std::exchange(woken_[i], {}).resume();
  woken_.clear();
  return any;
}

// The call ends at once, because the reset may never leave if the client does not read.
void GrpcConnection::Cancel(int32_t stream) {
  Must(nghttp2_submit_rst_stream(session_.get(), 0, stream, NGHTTP2_CANCEL));
  CloseCall(stream);
  FlushSoon();
}

void GrpcConnection::CloseCall(int32_t stream) {
  next_round_.erase(stream);
  if (const auto closed = calls_.extract(stream)) closed.mapped()->OnClosed();
}

void GrpcConnection::CloseCalls() {
  for (const auto& [stream, call] : std::exchange(calls_, {})) call->OnClosed();
  RunDue();
}

void GrpcConnection::End() {
  if (std::exchange(ended_, true)) return;
  if (!stream_.tls_failure().empty()) LogTlsFailure(stream_.tls_failure());
  CloseCalls();
  server_.anonymous_.erase(number_);
  server_.Forget(*this);
}

}  // namespace roundel::net
