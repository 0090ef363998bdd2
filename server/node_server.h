#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "net/loop_server.h"
#include "node/node.h"
#include "node/store/store.h"

namespace roundel::server {

// A node with its port, loops and store. Destroying it stops it at once.
class NodeServer {
 public:
  // Takes the port, so that the address is known before the node starts.
  static absl::StatusOr<std::unique_ptr<NodeServer>> Bind(const net::Address& address,
                                                          size_t threads, const net::Tls& cluster);
  ~NodeServer();

  const net::Address& address() const { return server_->address(); }

  void Start(node::NodeOptions options, std::unique_ptr<store::Store> store,
             prometheus::Registry& metrics);
  // Hands over leadership and waits for the requests under way.
  void Drain();

 private:
  explicit NodeServer(std::unique_ptr<net::LoopServer> server) : server_(std::move(server)) {}

  std::unique_ptr<net::LoopServer> server_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<node::Node> node_;
};

}  // namespace roundel::server
