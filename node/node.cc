#include "node/node.h"

#include <deque>
#include <list>
#include <optional>

#include "base/log.h"
#include "cluster/layout.h"
#include "cluster/recover.h"
#include "node/greeter.h"
#include "node/identity.h"
#include "node/inbox.h"
#include "node/reporter.h"
#include "node/tenancy.h"

namespace roundel::node {
namespace {

constexpr Duration kLongestDrain = 5s;
constexpr Duration kGaugeInterval = 1s;
constexpr Duration kScoutInterval = 500ms;
constexpr Duration kSpaceInterval = 200ms;

wire::Member MemberOf(NodeId id, const NodeOptions& options) {
  wire::Member member;
  member.set_id(id.value);
  member.set_address(options.address);
  member.set_zone(options.zone);
  return member;
}

double CountMoves(const wire::Cluster& cluster) {
  return static_cast<double>(
      std::ranges::count_if(cluster::GroupsOf(cluster), &wire::Partition::has_move));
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
    co_await Synced();
    if (std::optional<wire::Cluster> cluster = LoadLastCluster(store_)) {
      Serve(std::make_shared<const cluster::Catalog>(*std::move(cluster)));
    } else {
      state_ = State::kAwaitingInit;
      tasks_.Spawn(AwaitCluster());
    }
  }

  void Serve(const cluster::CatalogPtr& catalog) {
    state_ = State::kMember;
    saved_cluster_version_ = catalog->cluster().version();
    shards_.Tell([catalog](Shard& shard) { shard.Start(catalog); });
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
    tasks_.Spawn(WatchSpace());
  }

  void OnCatalog(const cluster::CatalogPtr& catalog) {
    // By this catalog it would delete its replicas, which may be the only ones with some writes.
    if (cluster::WasGivenUp(catalog->cluster(), {self_.id()})) {
      options_.on_refusal(GivenUp());
      return;
    }
    if (cluster::WasDecommissioned(catalog->cluster(), {self_.id()}) &&
        !std::exchange(decommissioned_, true)) {
      LogInfo("this node is decommissioned and may be stopped; to add it again, empty its folder");
    }
    if (catalog->cluster().version() > saved_cluster_version_) {
      saved_cluster_version_ = catalog->cluster().version();
      SaveLastCluster(store_, catalog->cluster());
    }
    shards_.Tell([catalog](Shard& shard) { shard.SetCatalog(catalog); });
    reporter_->OnCatalog();
  }

  void Learn(const wire::Member& member) {
    if (member.id() == 0) return;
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
    } else if (request.has_recover()) {
      tasks_.Spawn(Recover(std::move(call)));
    } else if (request.has_copy_catalog()) {
      call.caller.Answer(CopyCatalog(request));
    } else if (request.has_describe_load()) {
      call.caller.Answer(DescribeLoad(request));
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
    Found(genesis);
    return ReplyOf(wire::NOT_READY);
  }

  wire::Reply CopyCatalog(const wire::Request& request) const {
    const bool ours = request.cluster() == 0 || request.cluster() == cluster_id();
    if (!client_ || !ours || client_->catalog()->version() == 0) return ReplyOf(wire::NOT_READY);
    wire::Reply reply;
    wire::CatalogUpdate& update = *reply.mutable_catalog_update();
    if (client_->catalog()->version() > request.copy_catalog().since()) {
      update = client_->catalog()->AsUpdate();
    }
    return reply;
  }

  wire::Reply DescribeLoad(const wire::Request& request) {
    if (request.cluster() != cluster_id()) return ReplyOf(wire::NOT_READY);
    wire::Reply reply;
    *reply.mutable_load() = meter_.DescribeLoad(request.describe_load(), home_.loop.Now());
    return reply;
  }

  Task<> Describe(Call call) {
    wire::Reply reply;
    wire::NodeDescription& node = *reply.mutable_node();
    *node.mutable_member() = self_;
    node.set_cluster(cluster_id());
    node.set_draining(draining_);
    const NodeId sender{call.request.describe_node().sender().id()};
    node.set_sender_given_up(client_ && cluster::WasGivenUp(client_->catalog()->cluster(), sender));
    if (call.request.describe_node().with_genesis()) *node.mutable_genesis() = LoadGenesis(store_);
    const std::vector<Shard::Survey> surveys = co_await shards_.Ask(&Shard::TakeSurvey);
    for (const Shard::Survey& survey : surveys) {
      node.mutable_replicas()->Add(survey.replicas.begin(), survey.replicas.end());
    }
    call.caller.Answer(std::move(reply));
  }

  // A node with a new folder waits for `roundel init`, or for a seed that has had it. The catalog
  // then makes it a member when it first reports.
  Task<> AwaitCluster() {
    wire::Request request;
    request.mutable_describe_node()->set_with_genesis(true);
    for (const std::string& seed : options_.seeds) scouts_.emplace_back(home_, seed);
    for (; state_ == State::kAwaitingInit; co_await Sleep(home_.loop, kScoutInterval)) {
      for (cluster::Connection& scout : scouts_) {
        const cluster::Connection::Attempt attempt =
            co_await scout.Call(request, home_.loop.Now() + 1s);
        if (state_ != State::kAwaitingInit) co_return;
        if (attempt.reply && attempt.reply->node().cluster() != 0)
          Found(attempt.reply->node().genesis());
      }
    }
  }

  void Found(const wire::Cluster& genesis) {
    FoundCluster(store_, {self_.id()}, genesis);
    tasks_.Spawn(Start());
  }

  Task<> Recover(Call call) {
    const wire::CatalogUpdate& whole = call.request.recover();
    if (!client_ || whole.cluster().id() != cluster_id() ||
        cluster::EraOf(whole.version()) < cluster::EraOf(client_->catalog()->version())) {
      call.caller.Answer(ReplyOf(wire::NOT_READY));
      co_return;
    }
    if (whole.version() > saved_cluster_version_ &&
        cluster::PlacementOn(whole.cluster().catalog(), {self_.id()}) != nullptr) {
      shards_[0].Retire(cluster::kCatalogGroup);
      InheritCatalog(store_, whole);
    }
    client_->Install(whole);
    co_await Synced();
    call.caller.Answer({});
  }

  Task<> Synced() {
    Eventual<bool> synced;
    store_.Sync(home_.loop, [&synced] { synced.Set(true); });
    co_await synced;
  }

  Task<> WatchSpace() {
    for (bool was_full = false;; co_await Sleep(home_.loop, kSpaceInterval)) {
      const bool full = store_.nearly_full();
      if (std::exchange(was_full, full) == full) continue;
      if (full) LogWarning("the disk is nearly full, so this node's partitions refuse to grow");
      if (!full) LogInfo("the disk has room again");
      metrics_.disk_nearly_full.Set(full ? 1 : 0);
      reporter_->set_disk_full(full);
    }
  }

  Task<> PublishGauges() {
    for (;; co_await Sleep(home_.loop, kGaugeInterval)) {
      const std::vector<Shard::Survey> surveys = co_await shards_.Ask(&Shard::TakeSurvey);
      double leaders = 0;
      double moves = 0;
      uint64_t lag = 0;
      uint64_t outbox_bytes = 0;
      for (const Shard::Survey& survey : surveys) {
        lag = std::max(lag, survey.lag);
        outbox_bytes += survey.outbox_bytes;
        for (const auto& replica : survey.replicas) {
          if (replica.leader()) ++leaders;
          if (replica.leader() && replica.partition() == cluster::kCatalogGroup.value) {
            moves = CountMoves(client_->catalog()->cluster());
          }
        }
      }
      metrics_.leaders.Set(leaders);
      metrics_.moves.Set(moves);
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
  bool decommissioned_ = false;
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
