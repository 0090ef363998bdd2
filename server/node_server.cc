#include "server/node_server.h"

#include <future>

#include "base/status.h"

namespace roundel::server {

absl::StatusOr<std::unique_ptr<NodeServer>> NodeServer::Bind(const net::Address& address,
                                                             size_t threads,
                                                             const net::Tls& cluster) {
  ASSIGN_OR_RETURN(auto server, net::LoopServer::Bind(address, threads, cluster));
  return std::unique_ptr<NodeServer>(new NodeServer(std::move(server)));
}

NodeServer::~NodeServer() { server_->Stop(); }

void NodeServer::Start(node::NodeOptions options, std::unique_ptr<store::Store> store,
                       prometheus::Registry& metrics) {
  store_ = std::move(store);
  const std::vector<net::Worker> workers = server_->workers();
  node_ = std::make_unique<node::Node>(std::move(options), *store_, workers,
                                       server_->bulk_workers(), metrics);
  std::vector<net::LinkHandler*> handlers(workers.size());
  for (size_t i = 0; i < handlers.size(); ++i) handlers[i] = &node_->handler(i);
  server_->Start(std::move(handlers));
}

void NodeServer::Drain() {
  const auto drained = std::make_shared<std::promise<void>>();
  const std::future<void> done = drained->get_future();
  node_->Drain([drained] { drained->set_value(); });
  done.wait();
}

}  // namespace roundel::server
