#include "server/memory_cluster.h"

#include <future>
#include <utility>

#include "base/status.h"
#include "cluster/init.h"
#include "cluster/layout.h"
#include "net/listener.h"
#include "net/tcp_link.h"
#include "node/identity.h"
#include "node/node.h"
#include "node/replica/host.h"

namespace roundel::server {
namespace {

// No replica can lag, and the log counts against the store's room.
constexpr uint64_t kMemoryLogBytes = 1 << 20;
// Most of an idle node's CPU goes on waking. This lets its slower timers wait for its next tick.
constexpr Duration kMemoryTimerSlack = node::kTickInterval + 10ms;

}  // namespace

// A port, and the node that runs there for now. The port stays open between nodes, so that a router
// which dials again is not turned away, and no other program takes it.
class MemoryClusters::Host {
 public:
  Host(const MemoryClusters& owner, std::unique_ptr<net::Listener> listener)
      : owner_(owner), listener_(std::move(listener)) {}
  ~Host() { Stop(); }

  std::string address() const { return listener_->address().ToString(); }

  // Takes the place of a node that has stopped.
  void Run(std::unique_ptr<store::MemoryStore> store) {
    auto loop = std::make_unique<net::SocketLoop>(kMemoryTimerSlack);
    listener_->Start(*loop, [this](net::Descriptor accepted) {
      network_->Adopt(std::move(accepted), node_->handler(0));
    });
    loop_ = std::move(loop);
    store_ = std::move(store);
    network_.emplace(*loop_, owner_.tls_);
    node::NodeOptions options{
        .address = address(),
        .log_retention_bytes = kMemoryLogBytes,
        .memory_bytes = owner_.options_.memory_bytes,
        .disposable = true,
        .on_refusal = [&lifetime = owner_.lifetime_](const auto& why) { lifetime.Fail(why); },
        .on_throttle = owner_.options_.on_throttle};
    // The store is for one thread, so the loop is its own bulk loop.
    const std::vector<net::Worker> workers{{*loop_, *network_}};
    node_.emplace(std::move(options), *store_, workers, workers, owner_.metrics_);
    loop_->Start();
  }

  // Returns the store that the node has left.
  std::unique_ptr<store::MemoryStore> Stop() {
    network_.reset();
    if (loop_) loop_->DropWork();
    node_.reset();
    return std::move(store_);
  }

  std::unique_ptr<store::MemoryStore> CopyStore() {
    std::promise<std::unique_ptr<store::MemoryStore>> copy;
    auto copied = copy.get_future();
    loop_->Post([this, copy = std::move(copy)]() mutable { copy.set_value(store_->Fork()); });
    return copied.get();
  }

 private:
  const MemoryClusters& owner_;
  std::unique_ptr<net::SocketLoop> loop_;
  std::unique_ptr<net::Listener> listener_;  // After the loop, which it uses to close.
  std::unique_ptr<store::MemoryStore> store_;
  std::optional<net::TcpNetwork> network_;
  std::optional<node::Node> node_;
};

MemoryClusters::MemoryClusters(DevOptions options, prometheus::Registry& metrics,
                               Lifetime& lifetime)
    : options_(std::move(options)), metrics_(metrics), lifetime_(lifetime) {}

MemoryClusters::~MemoryClusters() = default;

absl::StatusOr<MemoryClusters::Host*> MemoryClusters::AddHost() {
  ASSIGN_OR_RETURN(auto listener, net::Listener::Bind({.host = "127.0.0.1"}));
  return hosts_.emplace_back(std::make_unique<Host>(*this, std::move(listener))).get();
}

// The cluster is written straight into the store, which spares the rounds of `roundel init`.
absl::StatusOr<std::string> MemoryClusters::Start() {
  ASSIGN_OR_RETURN(tls_, net::TlsContext::Load(options_.tls));
  ASSIGN_OR_RETURN(Host* const host, AddHost());
  auto store = std::make_unique<store::MemoryStore>();
  store->set_room(options_.memory_bytes);
  store->RaiseFormat(cluster::kHighestLevel);

  net::SocketLoop dice;
  const NodeId id = node::LoadOrDrawId(*store, dice);
  const wire::Member member = node::MemberOf(id, host->address(), /*zone=*/"", *store, /*loops=*/1);
  node::FoundCluster(
      *store, id,
      cluster::GenesisOf({member}, {.partitions = options_.partitions.value_or(1),
                                    .settings = cluster::Changed({}, options_.settings)}));
  host->Run(std::move(store));
  return host->address();
}

void MemoryClusters::KeepState() { kept_ = hosts_.front()->CopyStore(); }

absl::StatusOr<cluster::CatalogPtr> MemoryClusters::Add() {
  ASSIGN_OR_RETURN(Host* const host, AddHost());
  std::unique_ptr<store::MemoryStore> store = kept_->Fork();
  const wire::CatalogUpdate whole = node::Supersede(*store, *kept_, host->address());
  host->Run(std::move(store));
  return cluster::Catalog(whole.cluster()).With(whole);
}

void MemoryClusters::Reset(size_t number) {
  Host& host = *hosts_.at(number);
  const std::unique_ptr<store::MemoryStore> last = host.Stop();
  std::unique_ptr<store::MemoryStore> store = kept_->Fork();
  node::Supersede(*store, *last, host.address());
  host.Run(std::move(store));
}

}  // namespace roundel::server
