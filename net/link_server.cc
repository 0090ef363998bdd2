#include "net/link_server.h"

#include "base/check.h"
#include "base/status.h"

namespace roundel::net {

absl::StatusOr<std::unique_ptr<LinkServer>> LinkServer::Bind(const Address& address, size_t loops,
                                                             const Tls& cluster) {
  CHECK(loops > 0, "a server needs a loop");
  ASSIGN_OR_RETURN(const TlsContext tls, TlsContext::Load(cluster));
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Bind(address);
  RETURN_IF_ERROR(WithContext(listener.status(), "cannot listen on " + address.ToString()));
  std::unique_ptr<LinkServer> server(new LinkServer(*std::move(listener)));
  for (size_t i = 0; i < loops; ++i) server->shards_.emplace_back(tls);
  return server;
}

std::vector<Worker> LinkServer::workers() {
  std::vector<Worker> workers;
  workers.reserve(shards_.size());
  for (Shard& shard : shards_) workers.push_back({shard.loop, *shard.network});
  return workers;
}

void LinkServer::Start(std::vector<LinkHandler*> handlers) {
  CHECK(handlers.size() == shards_.size(), "each loop takes one handler");
  listener_->Start(shards_.front().loop, [this, handlers = std::move(handlers)](Descriptor socket) {
    const size_t turn = accepted_++ % shards_.size();
    Shard& shard = shards_[turn];
    shard.loop.Post([&shard, handler = handlers[turn], socket = std::move(socket)]() mutable {
      shard.network->Adopt(std::move(socket), *handler);
    });
  });
  for (Shard& shard : shards_) shard.loop.Start();
}

void LinkServer::Stop() {
  for (Shard& shard : shards_) shard.loop.Stop();
  listener_->Close();
  for (Shard& shard : shards_) shard.network.reset();
  for (Shard& shard : shards_) shard.loop.DropWork();
}

}  // namespace roundel::net
