#include "net/loop_server.h"

#include "base/check.h"
#include "base/status.h"

namespace roundel::net {

absl::StatusOr<std::unique_ptr<LoopServer>> LoopServer::Bind(const Address& address, size_t loops,
                                                             const Tls& cluster) {
  CHECK(loops > 0, "a server needs a loop");
  ASSIGN_OR_RETURN(const TlsContext tls, TlsContext::Load(cluster));
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Bind(address);
  RETURN_IF_ERROR(WithContext(listener.status(), "cannot listen on " + address.ToString()));
  std::unique_ptr<LoopServer> server(new LoopServer(*std::move(listener)));
  for (size_t i = 0; i < loops; ++i) server->shards_.emplace_back(tls);
  return server;
}

std::vector<Worker> LoopServer::workers() {
  std::vector<Worker> workers;
  workers.reserve(shards_.size());
  for (Shard& shard : shards_) workers.push_back({shard.loop, *shard.network});
  return workers;
}

void LoopServer::Start(Adopter adopter) {
  adopter_ = std::move(adopter);
  listener_->Start(loop(0), [this](Descriptor accepted) {
    const size_t turn = accepted_++ % shards_.size();
    loop(turn).Post([this, turn, accepted = std::move(accepted)]() mutable {
      adopter_(turn, std::move(accepted));
    });
  });
  for (Shard& shard : shards_) shard.loop.Start();
}

void LoopServer::Start(std::vector<LinkHandler*> handlers) {
  CHECK(handlers.size() == shards_.size(), "each loop takes one handler");
  Start([this, handlers = std::move(handlers)](size_t loop, Descriptor accepted) {
    shards_[loop].network->Adopt(std::move(accepted), *handlers[loop]);
  });
}

void LoopServer::StopListening(std::function<void(size_t loop)> then) {
  loop(0).Post([this, then = std::move(then)] {
    listener_->Close();
    for (size_t i = 0; i < shards_.size(); ++i) loop(i).Post([then, i] { then(i); });
  });
}

void LoopServer::Stop() {
  for (Shard& shard : shards_) shard.loop.Stop();
  listener_->Close();
  for (Shard& shard : shards_) shard.network.reset();
  for (Shard& shard : shards_) shard.loop.DropWork();
}

}  // namespace roundel::net
