#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/budget.h"
#include "base/time.h"
#include "net/address.h"
#include "net/grpc/wire.h"

namespace roundel::net {

class GrpcConnection;

// What a call ends with.
struct GrpcStatus {
  absl::Status status;
  // A serialised google.rpc.Status, or nothing.
  std::string details;
  // If not zero, how long a client that retries by itself is to wait first.
  uint32_t pushback_millis = 0;
};

// What the calls of one loop hold together. A connection is anonymous until one of its calls has
// been authenticated. Anonymous ones have bounds of their own, and so cannot crowd out the others.
struct GrpcUsage {
  // For bytes that have been received and not read.
  Budget& memory;
  Budget& anonymous_memory;
  size_t calls = 0;
  size_t anonymous_calls = 0;
  size_t unread_bytes = 0;
};

// One call, as the server sees it. It is for coroutines on its connection's loop, and stays usable
// after the client has gone: reads then yield nothing, and writes fail.
class GrpcCall {
 public:
  // Bounds on GrpcUsage. A further call is refused so that its client may try it again. Bytes
  // beyond the budget fail the read of a call that holds more than a little.
  static constexpr size_t kMaxCalls = 16'384;
  // More, for connections that have few calls, so that a busy one does not shut out the rest.
  static constexpr size_t kSpareCalls = 4096;
  // Beyond these, an anonymous connection may have only one.
  static constexpr size_t kMaxAnonymousCalls = 4096;
  static constexpr size_t kMaxHeaderBytes = 16 << 10;
  // A call is cancelled if its only request makes no progress for so long, or if its client takes
  // longer over one response.
  static constexpr Duration kLongestStall = 30s;

  struct Reading {
    bool await_ready() const { return call.CanRead(); }
    void await_suspend(std::coroutine_handle<> reader) const { call.AwaitMessage(reader); }
    std::optional<std::string> await_resume() const { return call.TakeMessage(); }
    GrpcCall& call;
  };
  struct Writing {
    bool await_ready() const { return call.connection_ == nullptr; }
    void await_suspend(std::coroutine_handle<> writer) const {
      call.outbox_.back().writer = writer;
    }
    bool await_resume() const { return call.connection_ != nullptr; }
    GrpcCall& call;
  };

  GrpcCall(GrpcConnection& connection, int32_t stream, GrpcUsage& usage);
  GrpcCall(const GrpcCall&) = delete;
  GrpcCall& operator=(const GrpcCall&) = delete;
  ~GrpcCall();

  // As in "/package.Service/Method".
  const std::string& path() const { return path_; }
  const std::string& authorization() const { return authorization_; }
  const Origin& origin() const { return origin_; }
  // The call is cancelled soon after it.
  std::optional<Instant> deadline() const { return deadline_; }
  // Is set when the client has gone. Any thread may read it.
  const std::atomic<bool>& abandoned() const { return abandoned_; }

  // The client has shown a key, or needs none.
  void MarkAuthenticated();
  // A longer message fails the read, and is neither waited for nor inflated.
  void LimitMessages(size_t bytes) { inbox_.set_max_message_bytes(bytes); }

  // Yields the next message of a stream, or nothing if there will be none. One read at a time.
  [[nodiscard]] Reading Read();
  // The same for a method that takes one request, which must come. A server that is draining still
  // waits for it.
  [[nodiscard]] Reading ReadRequest();
  // When the end of the message that was read last came in.
  Instant arrival() const { return arrival_; }
  // Has reads yield nothing from now on. The first reason stands.
  void StopReading(absl::Status why);
  // Why a read yielded nothing. It is OK if the client closed its side of a stream.
  const absl::Status& read_status() const { return *read_status_; }
  // Whether the reason is a lack of memory, so that the same call may succeed later.
  bool crowded_out() const { return crowded_out_; }

  // Sends the response's headers, which otherwise leave with what is written first.
  void SendHeaders();
  // Takes what Framed returns, and must be awaited at once. Yields true when flow control has let
  // all of it go to the connection. Writes may overlap, and leave in order.
  [[nodiscard]] Writing Write(std::string framed);
  // Lets the client take any time over a response.
  void AllowSlowReader() { slow_reader_allowed_ = true; }
  // No write may be under way.
  void Finish(const GrpcStatus& ending);

 private:
  friend class GrpcConnection;

  // The first `received` bytes had all come in by about `time`.
  struct Arrival {
    uint64_t received = 0;
    Instant time;
  };

  struct Outgoing {
    std::string bytes;
    size_t sent = 0;
    std::coroutine_handle<> writer;
  };

  // For the connection. None of them resumes a coroutine.
  void OnHeader(std::string_view name, std::string_view value);
  // Returns whether the call is fit to be served. If not, it has been answered.
  bool OnHeadersEnd();
  void OnData(std::string_view bytes);
  void OnDataEnd();
  // Fills `space` as far as it can, and says how far.
  size_t TakeOutgoing(std::span<char> space);
  void OnDraining();
  // Returns whether the call is overdue.
  bool OnSweep(Instant now, Duration interval);
  void OnClosed();

  bool CanRead() const { return read_status_ || inbox_.ready() || client_done_; }
  void AwaitMessage(std::coroutine_handle<> reader);
  std::optional<std::string> TakeMessage();
  void NoteArrival(size_t bytes);
  void CountHeld();
  void WakeReader();
  void ReturnWindow(size_t still_held);

  GrpcConnection* connection_;  // Null once the stream has closed.
  int32_t stream_;
  GrpcUsage& usage_;
  Origin origin_;
  bool anonymous_;
  std::atomic<bool> abandoned_ = false;

  std::string path_;
  std::string authorization_;
  std::optional<Instant> deadline_;
  size_t header_bytes_ = 0;
  bool posted_ = false;
  bool is_grpc_ = false;
  bool bad_timeout_ = false;

  Deframer inbox_;
  uint64_t received_ = 0;
  // For what is in the inbox, oldest first.
  absl::InlinedVector<Arrival, 1> arrivals_;
  Instant arrival_;
  size_t counted_bytes_ = 0;
  Budget::Share memory_;
  size_t window_used_ = 0;  // Received, and not yet returned to the client's window.
  std::coroutine_handle<> reader_;
  bool reads_stream_ = false;
  bool client_done_ = false;
  bool crowded_out_ = false;
  std::optional<absl::Status> read_status_;

  std::list<Outgoing> outbox_;
  bool headers_sent_ = false;
  bool slow_reader_allowed_ = false;
  Duration stalled_for_{};
};

}  // namespace roundel::net
