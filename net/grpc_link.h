// What the dialling and the accepting end of a link share. Private to this folder.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "net/grpc_loop.h"
#include "net/link.h"

namespace roundel::net {

// A bidirectional stream whose messages are raw bytes.
inline constexpr const char* kLinkMethod = "/roundel.wire.Links/Open";

// The channel arguments of both ends.
inline constexpr auto kLinkArguments = std::to_array<std::pair<const char*, int>>({
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, static_cast<int>(kMaxFrameBytes)},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    // The answer to a ping waits behind data and for the peer's loop, so the timeout is generous.
    // Raft does not depend on it to notice a lost leader.
    {GRPC_ARG_KEEPALIVE_TIME_MS, 2000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 6000},
    // Zero lifts the limits on pings sent and received.
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
});

// One end's gRPC call.
class LinkCall {
 public:
  virtual ~LinkCall() = default;

  virtual void Read(grpc::ByteBuffer& message, void* tag) = 0;
  virtual void Write(const grpc::ByteBuffer& message, void* tag) = 0;
  virtual void Cancel() = 0;
};

// Other threads only queue frames; the call is used on the loop alone. One write is in flight at a
// time, and the frames of a whole turn of the loop share it. The link keeps itself alive while gRPC
// holds a tag of its own, and lets go of the call as soon as it holds none.
class GrpcLink final : public Link, public std::enable_shared_from_this<GrpcLink> {
 public:
  GrpcLink(GrpcLoop& loop, LinkHandler& handler, std::unique_ptr<LinkCall> call)
      : loop_(loop), handler_(handler), call_(std::move(call)) {}

  // An accepted link begins with Open. A dialled one begins when its call completes this tag.
  void Open();
  void* AwaitOpening() { return opening_.Begin(); }
  // Closes the link and cancels its call. For the loop, or for any thread once it has stopped.
  void Cut();

  void Send(std::string frame) override;
  size_t queued_bytes() const override { return queued_bytes_; }
  void Close() override;

 private:
  class Operation final : public Completion {
   public:
    using Then = void (GrpcLink::*)(bool ok);
    Operation(GrpcLink& link, Then then) : link_(link), then_(then) {}

    void* Begin();
    void Done(bool ok) override;
    void Discard() override;

   private:
    GrpcLink& link_;
    Then then_;
  };

  void OnOpened(bool ok);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  void OnEnded();
  void EndOperation();
  void WriteNext();
  bool MarkClosed();

  GrpcLoop& loop_;
  LinkHandler& handler_;
  std::unique_ptr<LinkCall> call_;
  Operation opening_{*this, &GrpcLink::OnOpened};
  Operation reading_{*this, &GrpcLink::OnRead};
  Operation writing_{*this, &GrpcLink::OnWritten};
  int operations_ = 0;
  std::shared_ptr<Link> self_;  // Set while operations_ is not zero.
  grpc::ByteBuffer incoming_;
  size_t bytes_in_flight_ = 0;

  std::mutex mu_;
  std::deque<std::string> messages_;  // Guarded by mu_. Each is one or more frames.
  // Guarded by mu_. Whether WriteNext will be called without being asked, as it is on opening.
  bool write_due_ = true;
  std::atomic<size_t> queued_bytes_ = 0;  // Written under mu_.
  std::atomic<bool> closed_ = false;      // Written under mu_.
};

}  // namespace roundel::net
