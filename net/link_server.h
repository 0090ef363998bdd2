#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <memory>
#include <vector>

#include "net/listener.h"
#include "net/tcp_network.h"

namespace roundel::net {

// A port for links, and the loops that they are dealt out to in turn. One thread, not a loop's,
// takes it through its life: Bind; make what lives on the loops; Start; Stop; destroy what lived
// on the loops and whatever posts to them; destroy the server.
class LinkServer {
 public:
  // Links that arrive before Start wait for it.
  static absl::StatusOr<std::unique_ptr<LinkServer>> Bind(const Address& address, size_t loops,
                                                          const Tls& cluster = {});
  ~LinkServer() { Stop(); }

  // With the port that was picked, if 0 was asked for.
  const Address& address() const { return listener_->address(); }
  // One for each loop, to be used until Stop.
  std::vector<Worker> workers();

  // With a handler for each loop.
  void Start(std::vector<LinkHandler*> handlers);
  // Stops the loops, closes the port and cuts every link, without telling the handlers.
  void Stop();

 private:
  struct Shard {
    explicit Shard(const TlsContext& tls) : network(std::make_unique<TcpNetwork>(loop, tls)) {}

    SocketLoop loop;
    std::unique_ptr<TcpNetwork> network;
  };

  explicit LinkServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

  std::deque<Shard> shards_;
  std::unique_ptr<Listener> listener_;
  size_t accepted_ = 0;
};

}  // namespace roundel::net
