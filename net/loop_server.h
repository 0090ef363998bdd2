#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "net/listener.h"
#include "net/tcp_link.h"

namespace roundel::net {

// A port, and the loops that its connections are dealt out to in turn. One thread, not a loop's,
// takes it through its life: Bind; make what lives on the loops; Start; Stop; destroy what lived
// on the loops and whatever posts to them; destroy the server.
class LoopServer {
 public:
  // Takes a connection, on the loop that has this index.
  using Adopter = std::function<void(size_t loop, Descriptor accepted)>;

  // Connections that arrive before Start wait for it. `cluster` is for links.
  static absl::StatusOr<std::unique_ptr<LoopServer>> Bind(const Address& address, size_t loops,
                                                          const Tls& cluster = {});
  ~LoopServer() { Stop(); }

  // With the port that was picked, if 0 was asked for.
  const Address& address() const { return listener_->address(); }
  // One for each loop, to be used until Stop.
  std::vector<Worker> workers();
  // Beside each loop is a bulk loop, for work that takes long. It gives way when cores are short.
  std::vector<Worker> bulk_workers();
  SocketLoop& loop(size_t index) { return loops_.at(index).loop; }

  void Start(Adopter adopter);
  // For a port whose connections are links, with a handler for each loop.
  void Start(std::vector<LinkHandler*> handlers);
  // Closes the port. Then it runs `then` on each loop, after the last adoption there.
  void StopListening(std::function<void(size_t loop)> then);
  // Stops the loops, closes the port and cuts every link, without telling the handlers.
  void Stop();

 private:
  struct NetworkedLoop {
    explicit NetworkedLoop(const TlsContext& tls)
        : network(std::make_unique<TcpNetwork>(loop, tls)) {}

    SocketLoop loop;
    std::unique_ptr<TcpNetwork> network;
  };

  static std::vector<Worker> WorkersOf(std::deque<NetworkedLoop>& loops);

  explicit LoopServer(std::unique_ptr<Listener> listener) : listener_(std::move(listener)) {}

  std::deque<NetworkedLoop> loops_;
  std::deque<NetworkedLoop> bulk_loops_;
  std::unique_ptr<Listener> listener_;
  Adopter adopter_;
  size_t accepted_ = 0;
};

}  // namespace roundel::net
