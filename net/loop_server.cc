#include "net/loop_server.h"

#include <algorithm>

#include "base/check.h"
#include "base/status.h"
#include "base/threads.h"

namespace roundel::net {
namespace {

constexpr int kBulkNiceness = 5;

}  // namespace

absl::StatusOr<std::unique_ptr<LoopServer>> LoopServer::Bind(const Address& address, size_t loops,
                                                             const Tls& cluster) {
  CHECK(loops > 0, "a server needs a loop");
  ASSIGN_OR_RETURN(const TlsContext tls, TlsContext::Load(cluster));
  absl::StatusOr<std::unique_ptr<Listener>> listener = Listener::Bind(address);
  RETURN_IF_ERROR(WithContext(listener.status(), "cannot listen on " + address.ToString()));
  std::unique_ptr<LoopServer> server(new LoopServer(*std::move(listener)));
  for (size_t i = 0; i < loops; ++i) {
    server->shards_.emplace_back(tls);
    server->bulk_shards_.emplace_back(tls);
  }
  return server;
}

std::vector<Worker> LoopServer::WorkersOf(std::deque<Shard>& shards) {
  std::vector<Worker> workers;
  workers.reserve(shards.size());
  for (Shard& shard : shards) workers.push_back({shard.loop, *shard.network});
  return workers;
}

std::vector<Worker> LoopServer::workers() { return WorkersOf(shards_); }

std::vector<Worker> LoopServer::bulk_workers() { return WorkersOf(bulk_shards_); }

void LoopServer::Start(Adopter adopter) {
  adopter_ = std::move(adopter);
  listener_->Start(loop(0), [this](Descriptor accepted) {
    const size_t turn = accepted_++ % shards_.size();
    loop(turn).Post([this, turn, accepted = std::move(accepted)]() mutable {
      adopter_(turn, std::move(accepted));
    });
  });
  for (Shard& shard : shards_) shard.loop.Start();
  for (Shard& shard : bulk_shards_) {
    shard.loop.Post([] { GiveWay(kBulkNiceness); });
    shard.loop.Start();
  }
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
  const auto for_each_shard = [this](auto act) {
    std::ranges::for_each(shards_, act);
    std::ranges::for_each(bulk_shards_, act);
  };
  for_each_shard([](Shard& shard) { shard.loop.Stop(); });
  listener_->Close();
  for_each_shard([](Shard& shard) { shard.network.reset(); });
  for_each_shard([](Shard& shard) { shard.loop.DropWork(); });
}

}  // namespace roundel::net
