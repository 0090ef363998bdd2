// Private to this folder.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <nghttp2/nghttp2.h>

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "bench/http/grpc_calls.h"
#include "bench/http/sockets.h"
#include "net/grpc/wire.h"

namespace roundel::bench {

// One connection and its calls. Its handlers keep it alive.
class GrpcChannel : public std::enable_shared_from_this<GrpcChannel> {
 public:
  using Event = GrpcCalls::Event;
  using Fields = absl::InlinedVector<std::pair<std::string_view, std::string_view>, 8>;

  GrpcChannel(Dialler& dialler, size_t endpoint, std::deque<Event>& events);

  void Dial();
  // False once it has ended, or the server has asked for no more calls.
  bool takes_calls() const {
    return !ended_ && nghttp2_session_check_request_allowed(session_.get()) != 0;
  }
  bool refused_lately() const;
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

  static nghttp2_session* NewSession(GrpcChannel& channel);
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
  std::string input_;
  std::string output_;
  bool writing_ = true;               // Until it has connected.
  bool heard_ = false;                // A frame of HTTP/2.
  std::optional<std::string> ended_;  // Why.
};

}  // namespace roundel::bench
