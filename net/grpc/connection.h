// Private to this folder.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <nghttp2/nghttp2.h>

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/grpc/call.h"
#include "net/grpc/frame_screen.h"
#include "net/stream.h"

namespace roundel::net {

class GrpcServer;

// An accepted connection, on which nghttp2 speaks HTTP/2. Each of its streams is a GrpcCall.
//
// nghttp2 cannot be re-entered, so its callbacks only note what is due: calls are served, and
// coroutines resumed, after it has returned. All that a turn of the loop sends leaves in one write.
class GrpcConnection final : public std::enable_shared_from_this<GrpcConnection>, private Watcher {
 public:
  struct Header {
    std::string_view name;
    std::string_view value;
  };

  // Connections are numbered as they come.
  GrpcConnection(GrpcServer& server, uint64_t number, Descriptor accepted);
  ~GrpcConnection() override;

  // For the server. The first ends the connection, and the others may.
  void Dismiss();
  void Drain();
  void Sweep(Instant now, Duration interval);

  // For the calls.
  void SendHeaders(int32_t stream, std::span<const Header> headers, bool last);
  // Takes from the call's outbox until that is empty.
  void SendData(int32_t stream);
  void ReturnWindow(int32_t stream, size_t bytes);
  void Wake(std::coroutine_handle<> waiter);
  const Origin& origin() const { return stream_.origin(); }
  Instant last_read() const { return last_read_; }
  void MarkAuthenticated();
  bool authenticated() const { return authenticated_; }
  bool draining() const { return draining_; }

 private:
  struct Callbacks;

  void OnReady(uint32_t events) override;
  bool MayRead() const;
  void Read();
  void FlushSoon();
  void Flush();
  bool Gather();
  bool BeginRound();
  bool RunDue();
  void Cancel(int32_t stream);
  void CloseCall(int32_t stream);
  void CloseCalls();
  void End();

  GrpcServer& server_;
  uint64_t number_;
  Stream stream_;
  FrameScreen screen_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  absl::flat_hash_map<int32_t, std::shared_ptr<GrpcCall>> calls_;
  std::vector<std::shared_ptr<GrpcCall>> arrived_;
  std::vector<std::coroutine_handle<>> woken_;
  absl::flat_hash_set<int32_t> next_round_;  // Calls that wait for a turn to send.

  std::string output_;
  size_t written_ = 0;  // Of the output.
  Instant last_read_;
  Duration silent_for_{};
  bool authenticated_ = false;
  bool heard_ = false;
  bool pinged_ = false;
  bool read_due_ = false;
  bool flush_due_ = false;
  bool draining_ = false;
  bool lingering_ = false;  // All has been written, and the client has yet to close.
  bool ended_ = false;
};

}  // namespace roundel::net
