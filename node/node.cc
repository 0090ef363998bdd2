#include "node/node.h"

#include <deque>
#include <list>
#include <optional>

#include "base/log.h"
#include "node/greeter.h"
#include "node/identity.h"
#include "node/inbox.h"
#include "node/reporter.h"

namespace roundel::node {
namespace {

constexpr Duration kLongestDrain = 5s;
constexpr Duration kGaugeInterval = 1s;

wire::Member MemberOf(NodeId id, const NodeOptions& options) {
  wire::Member member;
  member.set_id(id.value);
  member.set_address(options.address);
  member.set_zone(options.zone);
  return member;
}

}  // namespace

// But for its constructor, handler and Drain, this runs on the home loop.
class Node::Impl {
 public:
  Impl(NodeOptions options, store::Store& store, const std::vector<net::Worker>& workers,
       prometheus::Registry& registry)
      : options_(std::move(options)),
        store_(store),
        home_(workers.front()),
        self_(MemberOf(LoadOrDrawId(store, home_.loop), options_)),
        metrics_(registry, options_.address),
        meter_(registry, options_.address, home_.loop.Now()),
        shards_(workers, {{self_.id()}, store, meter_, metrics_, options_.log_retention_bytes}) {
    for (size_t i = 0; i < workers.size(); ++i) {
      inboxes_.emplace_back(shards_, i, [this](Call call) { Handle(std::move(call)); });
    }
    home_.loop.Post([this] { tasks_.Spawn(Start()); });
  }

  net::LinkHandler& handler(size_t worker) { return inboxes_.at(worker); }

  void Drain(std::function<void()> done) {
    home_.loop.Post([this, done = std::move(done)] { tasks_.Spawn(HandOver(done)); });
  }

 private:
  enum class State : uint8_t { kSyncing, kAwaitingInit, kMember };

  // The node speaks only of what is on its disk, since after a crash it must say the same.
  Task<> Start() {
    state_ = State::kSyncing;
    Eventual<bool> synced;
    store_.Sync(home_.loop, [&synced] { synced.Set(true); });
    co_await synced;
    if (std::optional<wire::Cluster> cluster = LoadLastCluster(store_)) {
      Serve(std::make_shared<const cluster::Catalog>(*std::move(cluster)));
    } else {
      state_ = State::kAwaitingInit;
      tasks_.Spawn(WarnIfStranger());
    }
  }

  void Serve(const cluster::CatalogPtr& catalog) {
    state_ = State::kMember;
    saved_cluster_version_ = catalog->cluster().version();
    shards_.Tell([this, catalog, all = ReplicaStore::List(store_)](Shard& shard) {
      std::vector<wire::ReplicaRecord> own = all;
      std::erase_if(own, [&](const wire::ReplicaRecord& record) {
        return &shards_[shards_.IndexOf({record.partition().id()})] != &shard;
      });
      shard.Start(catalog, std::move(own));
    });
    client_.emplace(home_,
                    cluster::Client::Options{
                        .seeds = options_.seeds,
                        .catalog = catalog,
                        .on_catalog = [this](const cluster::CatalogPtr& next) { OnCatalog(next); },
                        .locate = [this](NodeId node) { return shards_[0].peers().Learnt(node); },
                    });
    Learn(self_);
    reporter_.emplace(self_, shards_, *client_, meter_);
    greeter_.emplace(self_, options_.seeds, home_.loop, *client_,
                     Greeter::Listener{[this](const wire::Member& member) { Learn(member); },
                                       options_.on_refusal});
    tasks_.Spawn(PublishGauges());
  }

  void OnCatalog(const cluster::CatalogPtr& catalog) {
    if (catalog->cluster().version() > saved_cluster_version_) {
      saved_cluster_version_ = catalog->cluster().version();
      SaveLastCluster(store_, catalog->cluster());
    }
    shards_.Tell([catalog](Shard& shard) { shard.SetCatalog(catalog); });
    reporter_->OnCatalog();
  }

  void Learn(const wire::Member& member) {
    if (client_->catalog()->FindMember({member.id()}) == nullptr) return;
    shards_.Tell([member](Shard& shard) { shard.peers().Learn(member); });
  }

  // Zero until the node is a member.
  uint64_t cluster_id() const { return client_ ? client_->catalog()->cluster().id() : 0; }

  void Handle(Call call) {
    const wire::Request& request = call.request;
    if (state_ == State::kSyncing) {
      call.caller.Answer(ReplyOf(wire::NOT_READY));
    } else if (request.has_bootstrap()) {
      call.caller.Answer(Bootstrap(request.bootstrap()));
    } else if (request.has_copy_catalog()) {
      call.caller.Answer(CopyCatalog(request));
    } else {
      if (client_ && request.cluster() == cluster_id()) Learn(request.describe_node().sender());
      tasks_.Spawn(Describe(std::move(call)));
    }
  }

  // The caller asks again until the node says OK, which it does once the cluster is on its disk.
  wire::Reply Bootstrap(const wire::Cluster& genesis) {
    if (state_ == State::kMember) {
      if (genesis.id() == cluster_id()) return {};
      return ReplyOf(wire::INVALID, "belongs to another cluster; check --seeds");
    }
    if (cluster::Catalog(genesis).FindMember({self_.id()}) == nullptr) {
      return ReplyOf(wire::INVALID,
                     "has a new data folder, and adding a node to a cluster is not supported");
    }
    FoundCluster(store_, {self_.id()}, genesis);
    tasks_.Spawn(Start());
    return ReplyOf(wire::NOT_READY);
  }

  wire::Reply CopyCatalog(const wire::Request& request) const {
    const bool ours = request.cluster() == 0 || request.cluster() == cluster_id();
    if (!client_ || !ours || client_->catalog()->version() == 0) return ReplyOf(wire::NOT_READY);
    wire::Reply reply;
    *reply.mutable_catalog_update() = client_->catalog()->AsUpdate();
    return reply;
  }

  Task<> Describe(Call call) {
    wire::Reply reply;
    wire::NodeDescription& node = *reply.mutable_node();
    *node.mutable_member() = self_;
    node.set_cluster(cluster_id());
    node.set_draining(draining_);
    if (call.request.describe_node().with_genesis()) *node.mutable_genesis() = LoadGenesis(store_);
    const std::vector<Shard::Survey> surveys = co_await shards_.Ask(&Shard::TakeSurvey);
    for (const Shard::Survey& survey : surveys) {
      node.mutable_replicas()->Add(survey.replicas.begin(), survey.replicas.end());
    }
    call.caller.Answer(std::move(reply));
  }

  // An emptied folder is a new node, which the cluster does not count.
  Task<> WarnIfStranger() {
    wire::Request request;
    request.mutable_describe_node()->set_with_genesis(true);
    for (const std::string& seed : options_.seeds) {
      cluster::Connection& scout = scouts_.emplace_back(home_, seed);
      const cluster::Connection::Attempt attempt =
          co_await scout.Call(request, home_.loop.Now() + 2s);
      const std::optional<wire::Reply>& reply = attempt.reply;
      if (!reply || reply->node().cluster() == 0) continue;
      if (cluster::Catalog(reply->node().genesis()).FindMember({self_.id()}) == nullptr) {
        LogWarning(
            "the data folder is new, so this node is not a member of the seeds' cluster and will "
            "hold nothing: adding or replacing a node is not supported");
      }
      co_return;
    }
  }

  Task<> PublishGauges() {
    for (;; co_await Sleep(home_.loop, kGaugeInterval)) {
      const std::vector<Shard::Survey> surveys = co_await shards_.Ask(&Shard::TakeSurvey);
      double leaders = 0;
      uint64_t lag = 0;
      uint64_t outbox_bytes = 0;
      for (const Shard::Survey& survey : surveys) {
        lag = std::max(lag, survey.lag);
        outbox_bytes += survey.outbox_bytes;
        for (const auto& replica : survey.replicas) leaders += replica.leader() ? 1 : 0;
      }
      metrics_.leaders.Set(leaders);
      metrics_.lag_entries.Set(static_cast<double>(lag));
      metrics_.outbox_bytes.Set(static_cast<double>(outbox_bytes));
      metrics_.SetStoreGauges(store_.Statistics());
    }
  }

  Task<> HandOver(std::function<void()> done) {
    draining_ = true;
    for (const Instant deadline = home_.loop.Now() + kLongestDrain; home_.loop.Now() < deadline;) {
      const std::vector<bool> drained = co_await shards_.Ask(&Shard::Drain);
      // Even when all are drained, so that the last answers leave.
      co_await Sleep(home_.loop, 10ms);
      if (std::ranges::count(drained, false) == 0) break;
    }
    done();
  }

  NodeOptions options_;
  store::Store& store_;
  net::Worker home_;
  wire::Member self_;
  Metrics metrics_;
  capacity::Meter meter_;
  Shards shards_;
  std::deque<Inbox> inboxes_;

  State state_ = State::kSyncing;
  bool draining_ = false;
  uint64_t saved_cluster_version_ = 0;
  std::list<cluster::Connection> scouts_;
  // These exist once the node is a member.
  std::optional<cluster::Client> client_;
  std::optional<Reporter> reporter_;
  std::optional<Greeter> greeter_;
  TaskScope tasks_;
};

Node::Node(NodeOptions options, store::Store& store, const std::vector<net::Worker>& workers,
           prometheus::Registry& metrics)
    : impl_(std::make_unique<Impl>(std::move(options), store, workers, metrics)) {}

Node::~Node() = default;

net::LinkHandler& Node::handler(size_t worker) { return impl_->handler(worker); }

void Node::Drain(std::function<void()> done) { impl_->Drain(std::move(done)); }

}  // namespace roundel::node
