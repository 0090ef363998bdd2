#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "net/address.h"
#include "net/descriptor.h"
#include "net/socket_loop.h"
#include "net/tls_context.h"

namespace roundel::net {

// A TCP connection on a loop, plain or in TLS. Nothing blocks: a transfer returns how many bytes it
// moved, zero if it must wait, and nothing once the connection has ended. The first transfers also
// finish connecting and shake hands.
class Stream final : private Watcher {
 public:
  enum class Role { kDialler, kAcceptor };

  // `owner` is told when a transfer that had to wait is worth trying again.
  Stream(SocketLoop& loop, Descriptor socket, const TlsContext& tls, Role role, Watcher& owner);
  ~Stream() override;

  // Whether Read may have something to say. `owner` is not told again while this holds.
  bool readable() const { return readable_; }
  std::optional<size_t> Read(std::span<char> into);
  // After a wait, offer the same bytes again, in the same place.
  std::optional<size_t> Write(std::string_view bytes);

  // Tells the peer that nothing more will be written.
  void FinishWriting();
  // Ends the connection. `owner` is told, though not within this call.
  void Abort();

  // Only for an acceptor.
  const Origin& origin() const { return origin_; }
  // Why TLS ended the connection, if it did.
  const std::string& tls_failure() const { return tls_failure_; }

 private:
  void OnReady(uint32_t events) override;
  size_t ReadPlain(std::span<char> into);
  size_t ReadTls(std::span<char> into);
  size_t MovedPlain(ssize_t result);
  void NoteTlsOutcome(int result);

  SocketLoop& loop_;
  Descriptor socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  Watcher& owner_;
  Origin origin_;
  bool readable_ = false;
  bool hung_up_ = false;
  bool ended_ = false;
  std::string tls_failure_;
};

}  // namespace roundel::net
