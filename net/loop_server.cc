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
    server->loops_.emplace_back(tls);
    server->bulk_loops_.emplace_back(tls);
  }
  return server;
}

std::vector<Worker> LoopServer::WorkersOf(std::deque<NetworkedLoop>& loops) {
  std::vector<Worker> workers;
  workers.reserve(loops.size());
  for (NetworkedLoop& networked : loops) workers.push_back({networked.loop, *networked.network});
  return workers;
}

std::vector<Worker> LoopServer::workers() { return WorkersOf(loops_); }

std::vector<Worker> LoopServer::bulk_workers() { return WorkersOf(bulk_loops_); }

void LoopServer::Start(Adopter adopter) {
  adopter_ = std::move(adopter);
  listener_->Start(loop(0), [this](Descriptor accepted) {
    const size_t turn = accepted_++ % loops_.size();
    loop(turn).Post([this, turn, accepted = std::move(accepted)]() mutable {
      adopter_(turn, std::move(accepted));
    });
  });
  for (NetworkedLoop& networked : loops_) networked.loop.Start();
  for (NetworkedLoop& networked : bulk_loops_) {
    networked.loop.Post([] { GiveWay(kBulkNiceness); });
    networked.loop.Start();
  }
}

void LoopServer::Start(std::vector<LinkHandler*> handlers) {
  CHECK(handlers.size() == loops_.size(), "each loop takes one handler");
  Start([this, handlers = std::move(handlers)](size_t loop, Descriptor accepted) {
    loops_[loop].network->Adopt(std::move(accepted), *handlers[loop]);
  });
}

void LoopServer::StopListening(std::function<void(size_t loop)> then) {
  loop(0).Post([this, then = std::move(then)] {
    listener_->Close();
    for (size_t i = 0; i < loops_.size(); ++i) loop(i).Post([then, i] { then(i); });
  });
}

void LoopServer::Stop() {
  const auto for_each_shard = [this](auto act) {
    std::ranges::for_each(loops_, act);
    std::ranges::for_each(bulk_loops_, act);
  };
  for_each_shard([](NetworkedLoop& networked) { networked.loop.Stop(); });
  listener_->Close();
  for_each_shard([](NetworkedLoop& networked) { networked.network.reset(); });
  for_each_shard([](NetworkedLoop& networked) { networked.loop.DropWork(); });
}

}  // namespace roundel::net
