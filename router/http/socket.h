#pragma once

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <span>
#include <string_view>

#include "base/task.h"
#include "net/stream.h"

namespace roundel::router::http {

// An accepted connection, for coroutines on its loop. It takes one transfer at a time.
class Socket final : private net::Watcher {
 public:
  Socket(net::SocketLoop& loop, net::Descriptor accepted, const net::TlsContext& tls)
      : loop_(loop), stream_(loop, std::move(accepted), tls, net::Stream::Role::kAcceptor, *this) {}

  // Yields how many bytes came: zero if the connection has ended, for whatever reason.
  Task<size_t> Read(std::span<char> into);
  // Yields whether both were written.
  Task<bool> Write(std::string_view head, std::string_view body);
  // Lets the loop's other work run, which a client that never pauses would otherwise hold up.
  Sleep Yield() { return {loop_, 0s}; }
  // Tells the peer that nothing more will be written.
  void FinishWriting() { stream_.FinishWriting(); }
  // Makes the transfer under way fail, though not within this call, and every later one.
  void Close() { stream_.Abort(); }
  const net::Origin& origin() const { return stream_.origin(); }
  // Is set once the peer has closed its side. Any thread may read it.
  const std::atomic<bool>& hung_up() const { return hung_up_; }

 private:
  struct Change : std::suspend_always {
    void await_suspend(std::coroutine_handle<> waiter) const { socket.waiter_ = waiter; }
    Socket& socket;
  };

  void OnReady(uint32_t events) override;

  Loop& loop_;
  net::Stream stream_;
  std::coroutine_handle<> waiter_;
  std::atomic<bool> hung_up_ = false;
};

}  // namespace roundel::router::http
