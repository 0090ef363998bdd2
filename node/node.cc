#include "node/node.h"

#include <deque>
#include <functional>
#include <optional>

#include "base/log.h"
#include "cluster/init.h"
#include "cluster/layout.h"
#include "node/capacity_gauges.h"
#include "node/catalog/required_encryption.h"
#include "node/handshaker.h"
#include "node/history_gauges.h"
#include "node/identity.h"
#include "node/inbox.h"
#include "node/reconcile.h"
#include "node/reporter.h"
#include "node/saved_catalog.h"

namespace roundel::node {
namespace {

constexpr Duration kLongestDrain = 5s;
constexpr Duration kGaugeInterval = 1s;
constexpr Duration kScoutInterval = 500ms;
constexpr Duration kSpaceInterval = 200ms;
// If the node is killed, it forgets what its peers have synced in this last stretch.
constexpr Duration kSavePeersInterval = 200ms;
// A run that lasts as long as `--dead-after`, within these bounds, is no part of a crash loop.
constexpr Duration kShortestSteadyRun = 15s;
constexpr Duration kLongestSteadyRun = 2min;

absl::Status Explain(wire::OwnRecord::Refusal refusal) {
  if (refusal == wire::OwnRecord::OUTDATED) {
    return absl::DataLossError(
        "the data folder is an old copy: it lacks what this node has told its peers");
  }
  return absl::FailedPreconditionError(
      "this node was given up by `roundel recover`, and may hold writes that the cluster lacks; to "
      "add the machine again, start it with an empty folder");
}

// One that has joined the lost nodes since they were given up is on no list, but is no member
// either.
bool IsLeftBehind(NodeId node, const cluster::Catalog& before, const cluster::Catalog& after) {
  return cluster::WasGivenUp(after.cluster(), node) ||
         (after.era() > before.era() && before.FindMember(node) != nullptr &&
          after.FindMember(node) == nullptr);
}

double CountMoves(const wire::Cluster& cluster) {
  return static_cast<double>(
      std::ranges::count_if(cluster::GroupsOf(cluster), &wire::Partition::has_move));
}

}  // namespace

// But for its constructor, handler and Drain, this runs on the main loop.
class Node::Impl {
 public:
  Impl(NodeOptions options, store::Store& store, const std::vector<net::Worker>& workers,
       const std::vector<net::Worker>& bulk_workers, prometheus::Registry& registry)
      : options_(std::move(options)),
        store_(store),
        main_(workers.front()),
        id_(LoadOrDrawId(store, main_.loop)),
        self_(MemberOf(id_, options_.address, options_.zone, store, workers.size())),
        own_history_(store, main_.loop),
        peer_histories_(store),
        senders_(id_, own_history_.run(), peer_histories_),
        metrics_(registry, options_.address),
        meter_(registry, options_.address, main_.loop.Now(), options_.disposable,
               options_.on_throttle),
        queue_memory_(options_.memory_bytes / 8),
        vector_memory_(static_cast<size_t>(options_.vector_share *
                                           static_cast<double>(options_.memory_bytes))),
        loops_(workers, bulk_workers,
               {.node = id_,
                .store = store,
                .meter = meter_,
                .metrics = metrics_,
                .log_retention_bytes = options_.log_retention_bytes,
                .queue_memory = queue_memory_,
                .vector_memory = vector_memory_,
                .log_cache_bytes = options_.memory_bytes / 32,
                .quick_work = options_.quick_work,
                .own_history = own_history_,
                .peer_histories = peer_histories_,
                .placing = placing_,
                .fill_sender = fill_sender_,
                .on_outdated =
                    [this] { main_.loop.Post([this] { Condemn(wire::OwnRecord::OUTDATED); }); },
                .on_narrowed = [this] { FindChildren(); }}) {
    for (size_t i = 0; i < workers.size(); ++i) {
      inboxes_.emplace_back(loops_, i, senders_, [this](Call call) { Handle(std::move(call)); });
    }
    main_.loop.Post([this] { tasks_.Spawn(Start()); });
  }

  net::LinkHandler& handler(size_t worker) { return inboxes_.at(worker); }

  void Drain(std::function<void()> done) {
    main_.loop.Post([this, done = std::move(done)] { tasks_.Spawn(HandOver(done)); });
  }

 private:
  enum class State : uint8_t { kSyncing, kAwaitingInit, kIntroducing, kServing, kRefused };

  // The node speaks only of what is on its disk, since after a crash it must say the same.
  Task<> Start() {
    state_ = State::kSyncing;
    if (options_.accept_outdated && own_history_.refusal() == wire::OwnRecord::OUTDATED) {
      own_history_.SetRefusal(wire::OwnRecord::NONE);
    }
    const uint64_t sequence = store_.sequence();
    co_await Synced();
    own_history_.Advance(sequence);
    if (own_history_.refusal() != wire::OwnRecord::NONE) {
      Refuse(Explain(own_history_.refusal()));
    } else if (std::optional<wire::Cluster> cluster = LoadLastCluster(store_)) {
      cluster::CatalogPtr catalog = std::make_shared<const cluster::Catalog>(*std::move(cluster));
      co_await Join(std::move(catalog));
    } else {
      state_ = State::kAwaitingInit;
      tasks_.Spawn(AwaitCluster());
    }
  }

  Task<> Join(cluster::CatalogPtr catalog) {
    state_ = State::kIntroducing;
    catalog_ = catalog;
    saved_catalog_.emplace(store_);
    proxy_.emplace(main_,
                   cluster::Proxy::Options{
                       .seeds = options_.seeds,
                       .catalog = catalog,
                       .on_catalog = [this](const cluster::CatalogPtr& next) { OnCatalog(next); },
                       .locate = [this](NodeId node) { return loops_[0].peers().Learnt(node); },
                       .fill_sender = fill_sender_,
                   });
    handshaker_.emplace(
        self_, main_.loop, *proxy_, own_history_, peer_histories_,
        Handshaker::Listener{.on_member = std::bind_front(&Impl::Learn, this),
                             .on_unfit_folder = std::bind_front(&Impl::Condemn, this),
                             .on_mistake = std::bind_front(&Impl::Refuse, this)});
    loops_.Tell([self = self_](ReplicaLoop& replica_loop) { replica_loop.peers().Learn(self); });
    OnCatalog(catalog);
    tasks_.Spawn(SavePeers());
    co_await handshaker_->Introduce();
    if (state_ == State::kIntroducing) Serve();
  }

  void Serve() {
    state_ = State::kServing;
    loops_.Tell([catalog = catalog_](ReplicaLoop& replica_loop) { replica_loop.Start(catalog); });
    tasks_.Spawn(ProveSteady());
    reporter_.emplace(self_, loops_, *proxy_, meter_);
    reporter_->OnCatalog();
    tasks_.Spawn(PublishGauges());
    tasks_.Spawn(WatchSpace());
    if (!self_.encryption_keys().empty()) tasks_.Spawn(WatchEncryption());
  }

  // For any loop.
  void FindChildren() {
    for (size_t i = 0; i < loops_.size(); ++i) {
      loops_[i].loop().Post([&replica_loop = loops_[i]] { replica_loop.FindChildren(); });
    }
  }

  void Refuse(const absl::Status& why) {
    if (std::exchange(state_, State::kRefused) == State::kRefused) return;
    loops_.Tell([](ReplicaLoop& replica_loop) { replica_loop.Stop(); });
    store_.Sync(main_.loop, [this, why] { options_.on_refusal(why); });
  }

  // The folder remembers, since those who know better may be down at the next start.
  void Condemn(wire::OwnRecord::Refusal refusal) {
    if (state_ == State::kRefused) return;
    own_history_.SetRefusal(refusal);
    Refuse(Explain(refusal));
  }

  void OnCatalog(const cluster::CatalogPtr& catalog) {
    // By this catalog it would delete its replicas, which may be the only ones with some writes.
    if (IsLeftBehind(id_, *catalog_, *catalog)) Condemn(wire::OwnRecord::GIVEN_UP);
    if (catalog->level() > cluster::kHighestLevel) {
      Refuse(
          absl::FailedPreconditionError(cluster::TooOld(cluster::kHighestLevel, catalog->level())));
    }
    if (absl::Status fit = CheckEncryptsIfRequired(self_, *catalog); !fit.ok()) Refuse(fit);
    if (state_ == State::kRefused) return;
    if (cluster::WasDecommissioned(catalog->cluster(), id_) &&
        !std::exchange(decommissioned_, true)) {
      LogInfo("this node is decommissioned and may be stopped; to add it again, empty its folder");
    }
    catalog_ = catalog;
    RaiseFormat(catalog->cluster());
    if (saved_catalog_->Save(catalog)) store_.Sync(main_.loop, [] {});
    if (options_.on_cluster) options_.on_cluster(catalog->cluster());
    senders_.SetCatalog(catalog);
    handshaker_->OnCatalog();
    if (state_ != State::kServing) return;
    loops_.Tell([catalog](ReplicaLoop& replica_loop) { replica_loop.SetCatalog(catalog); });
    reporter_->OnCatalog();
  }

  // Before anything of the new level is stored, no older release may open the folder any more.
  void RaiseFormat(const wire::Cluster& cluster) {
    const uint32_t format =
        std::min(std::max(cluster.level(), cluster.next_level()), cluster::kHighestLevel);
    if (format <= self_.format()) return;
    store_.RaiseFormat(format);
    self_.set_format(format);
    if (reporter_) reporter_->ReportSoon();
  }

  void Learn(const wire::Member& member, std::optional<WallTime> clock) {
    loops_.Tell([member, clock, now = main_.loop.Now()](ReplicaLoop& replica_loop) {
      replica_loop.peers().Learn(member);
      replica_loop.clocks().Hear({member.id()}, clock, now);
    });
  }

  // Zero until the node is a member.
  uint64_t cluster_id() const { return catalog_ ? catalog_->cluster().id() : 0; }

  void Handle(Call call) {
    const wire::Request& request = call.request;
    const wire::DescribeNode& describe = request.describe_node();
    if (state_ == State::kSyncing || state_ == State::kRefused) {
      call.caller.Answer(ReplyOf(wire::NOT_READY));
    } else if (request.has_bootstrap()) {
      call.caller.Answer(Bootstrap(request.bootstrap()));
    } else if (request.has_recover()) {
      tasks_.Spawn(Recover(std::move(call)));
    } else if (request.has_copy_catalog()) {
      call.caller.Answer(CopyCatalog(request));
    } else if (request.has_describe_load()) {
      call.caller.Answer(DescribeLoad(request));
    } else if (describe.has_sender() || describe.has_handshake()) {
      call.caller.Answer(AnswerHandshake(request));
    } else {
      tasks_.Spawn(Describe(std::move(call)));
    }
  }

  // The caller asks again until the node says OK, which it does once the cluster is on its disk.
  wire::Reply Bootstrap(const wire::Cluster& genesis) {
    if (state_ != State::kAwaitingInit) {
      if (genesis.id() == cluster_id()) return {};
      return ReplyOf(wire::INVALID, "belongs to another cluster; check --seeds");
    }
    WriteGenesis(genesis);
    return ReplyOf(wire::NOT_READY);
  }

  wire::Reply CopyCatalog(const wire::Request& request) const {
    const bool ours = request.cluster() == 0 || request.cluster() == cluster_id();
    if (!catalog_ || !ours) return ReplyOf(wire::NOT_READY);
    const wire::CopyCatalog& copy = request.copy_catalog();
    std::optional<wire::CatalogUpdate> update;
    if (copy.for_recovery()) {
      update = saved_catalog_->LoadNewest();
    } else if (catalog_->version() > 0) {
      update = catalog_->version() > copy.since() ? catalog_->AsUpdate() : wire::CatalogUpdate();
    }
    if (!update) return ReplyOf(wire::NOT_READY);
    wire::Reply reply;
    *reply.mutable_catalog_update() = *std::move(update);
    return reply;
  }

  wire::Reply DescribeLoad(const wire::Request& request) {
    if (request.cluster() != cluster_id()) return ReplyOf(wire::NOT_READY);
    wire::Reply reply;
    *reply.mutable_load() = meter_.DescribeLoad(request.describe_load(), main_.loop.Now());
    return reply;
  }

  wire::Reply WhoThisIs() const {
    wire::Reply reply;
    wire::NodeDescription& node = *reply.mutable_node();
    *node.mutable_member() = self_;
    node.set_cluster(cluster_id());
    node.set_run(own_history_.run());
    node.set_draining(draining_);
    node.set_unencrypted_bytes(store_.encryption().unencrypted_bytes);
    return reply;
  }

  // Without a sender it only asks who is here.
  wire::Reply AnswerHandshake(const wire::Request& request) {
    wire::Reply reply = WhoThisIs();
    const bool from_member =
        handshaker_ && request.describe_node().has_sender() && request.cluster() == cluster_id();
    if (from_member && !handshaker_->Answer(request.describe_node(), *reply.mutable_node())) {
      return ReplyOf(wire::NOT_READY);
    }
    return reply;
  }

  Task<> Describe(Call call) {
    // To `roundel recover` it would seem to hold no replicas.
    if (state_ == State::kIntroducing && !call.request.describe_node().with_genesis()) {
      call.caller.Answer(ReplyOf(wire::NOT_READY));
      co_return;
    }
    wire::Reply reply = WhoThisIs();
    wire::NodeDescription& node = *reply.mutable_node();
    if (call.request.describe_node().with_genesis()) *node.mutable_genesis() = LoadGenesis(store_);
    const std::vector<wire::Router> routers = senders_.Routers(main_.loop.Now());
    node.mutable_routers()->Add(routers.begin(), routers.end());
    const auto described = co_await loops_.Ask(&ReplicaLoop::DescribeReplicas);
    for (const auto& replicas : described)
      node.mutable_replicas()->Add(replicas.begin(), replicas.end());
    const auto cached = co_await loops_.Ask(&ReplicaLoop::DescribeVectorCaches);
    for (const auto& caches : cached)
      node.mutable_vector_caches()->Add(caches.begin(), caches.end());
    call.caller.Answer(std::move(reply));
  }

  // A node with a new folder waits for `roundel init`, or for a seed that has had it. The catalog
  // then makes it a member when it first reports.
  Task<> AwaitCluster() {
    scout_.emplace(main_, cluster::Proxy::Options{.seeds = options_.seeds, .watch = false});
    for (; state_ == State::kAwaitingInit; co_await Sleep(main_.loop, kScoutInterval)) {
      const auto genesis = co_await cluster::FindGenesis(main_.loop, *scout_);
      if (state_ != State::kAwaitingInit) co_return;
      if (!genesis.ok()) {
        Refuse(genesis.status());
      } else if (genesis->has_value()) {
        WriteGenesis(**genesis);
      }
    }
  }

  void WriteGenesis(const wire::Cluster& genesis) {
    RaiseFormat(genesis);
    FoundCluster(store_, id_, genesis);
    tasks_.Spawn(Start());
  }

  Task<> Recover(Call call) {
    const wire::CatalogUpdate& whole = call.request.recover();
    if (state_ != State::kServing || whole.cluster().id() != cluster_id() ||
        cluster::EraOf(whole.version()) < catalog_->era()) {
      call.caller.Answer(ReplyOf(wire::NOT_READY));
      co_return;
    }
    if (whole.version() > catalog_->cluster().version() &&
        cluster::PlacementOn(whole.cluster().catalog(), id_) != nullptr) {
      loops_[0].Retire(cluster::kCatalogGroup);
      WriteCatalogSuccessor(store_, whole);
    }
    proxy_->Install(whole);
    co_await Synced();
    call.caller.Answer({});
  }

  Task<> Synced() {
    Eventual<bool> synced;
    store_.Sync(main_.loop, [&synced] { synced.Set(true); });
    co_await synced;
  }

  // These syncs do not advance the node's own position, or two idle nodes would never rest.
  Task<> SavePeers() {
    for (;; co_await Sleep(main_.loop, kSavePeersInterval)) {
      if (!store_.congested() && peer_histories_.Save()) co_await Synced();
    }
  }

  // A node that crashes soon after each start is never silent for long enough to be taken for dead.
  // So it says itself that it is, until one run lasts.
  Task<> ProveSteady() {
    const Duration dead_after = cluster::DeadAfter(catalog_->settings());
    if (own_history_.KeepsCrashing(dead_after, main_.loop.WallClock())) {
      LogWarning("this node keeps crashing, so its replicas will be rebuilt on other nodes");
      self_.set_dead(true);
    }
    co_await Sleep(main_.loop, std::clamp(dead_after, kShortestSteadyRun, kLongestSteadyRun));
    own_history_.ForgetCrashes();
    self_.set_dead(false);
  }

  Task<> WatchSpace() {
    for (bool was_full = false;; co_await Sleep(main_.loop, kSpaceInterval)) {
      const bool full = store_.nearly_full();
      if (std::exchange(was_full, full) == full) continue;
      if (full) LogWarning("the disk is nearly full, so this node's partitions refuse to grow");
      if (!full) LogInfo("the disk has room again");
      metrics_.disk_nearly_full.Set(full ? 1 : 0);
      self_.set_disk_full(full);
      reporter_->ReportSoon();
    }
  }

  Task<> WatchEncryption() {
    for (;; co_await Sleep(main_.loop, kSpaceInterval)) {
      const store::EncryptionState state = store_.encryption();
      metrics_.encryption_keys.Set(static_cast<double>(state.keys.size()));
      metrics_.unencrypted_bytes.Set(static_cast<double>(state.unencrypted_bytes));
      self_.mutable_encryption_keys()->Assign(state.keys.begin(), state.keys.end());
    }
  }

  Task<> PublishGauges() {
    for (;; co_await Sleep(main_.loop, kGaugeInterval)) {
      const std::vector<ReplicaLoop::Gauges> parts =
          co_await loops_.Ask(&ReplicaLoop::MeasureReplicas);
      ReplicaLoop::Gauges all;
      for (const ReplicaLoop::Gauges& part : parts) {
        all.leaders += part.leaders;
        all.halted += part.halted;
        all.quiet += part.quiet;
        all.lag = std::max(all.lag, part.lag);
        all.outbox_bytes += part.outbox_bytes;
        all.vectors_unlinked += part.vectors_unlinked;
        all.vector_memory_short |= part.vector_memory_short;
        for (const auto& [id, bytes] : part.history_bytes) all.history_bytes[id] += bytes;
      }
      metrics_.leaders.Set(static_cast<double>(all.leaders));
      metrics_.halted_replicas.Set(static_cast<double>(all.halted));
      metrics_.quiet_replicas.Set(static_cast<double>(all.quiet));
      metrics_.moves.Set(parts.front().leads_catalog ? CountMoves(catalog_->cluster()) : 0);
      metrics_.partitions.Set(catalog_->cluster().ring_size());
      const wire::Member* recorded = catalog_->FindMember(id_);
      metrics_.slow.Set(recorded != nullptr && recorded->slow() ? 1 : 0);
      metrics_.queued_bytes.Set(static_cast<double>(queue_memory_.used()));
      metrics_.cluster_level.Set(catalog_->level());
      metrics_.clock_skew_seconds.Set(Seconds(loops_[0].clocks().Skew()));
      metrics_.lag_entries.Set(static_cast<double>(all.lag));
      metrics_.outbox_bytes.Set(static_cast<double>(all.outbox_bytes));
      metrics_.vector_cache_bytes.Set(static_cast<double>(vector_memory_.used()));
      metrics_.vectors_unlinked.Set(static_cast<double>(all.vectors_unlinked));
      metrics_.vector_memory_short.Set(all.vector_memory_short ? 1 : 0);
      store_.LendCache(vector_memory_.used());
      metrics_.SetStoreGauges(store_.Statistics());
      capacity_gauges_.Set(*catalog_, meter_, main_.loop.Now());
      history_gauges_.Set(*catalog_, all.history_bytes,
                          loops_[0].clocks().Stamp(catalog_->cluster().catalog()));
    }
  }

  Task<> HandOver(std::function<void()> done) {
    draining_ = true;
    own_history_.ForgetCrashes();
    for (const Instant deadline = main_.loop.Now() + kLongestDrain; main_.loop.Now() < deadline;) {
      const std::vector<bool> drained = co_await loops_.Ask(&ReplicaLoop::Drain);
      // Even when all are drained, so that the last answers leave.
      co_await Sleep(main_.loop, 10ms);
      if (std::ranges::count(drained, false) == 0) break;
    }
    peer_histories_.Save();
    done();
  }

  NodeOptions options_;
  store::Store& store_;
  net::Worker main_;
  const NodeId id_;
  wire::Member self_;
  OwnHistory own_history_;
  PeerHistories peer_histories_;
  // For any loop.
  const cluster::SenderFiller fill_sender_ = [this](wire::Sender& sender) {
    sender.set_node(id_.value);
    sender.set_run(own_history_.run());
    sender.set_position(own_history_.position());
  };
  Senders senders_;
  Metrics metrics_;
  CapacityGauges capacity_gauges_{metrics_};
  HistoryGauges history_gauges_{metrics_};
  capacity::Meter meter_;
  Budget queue_memory_;
  Budget vector_memory_;
  std::mutex placing_;
  ReplicaLoops loops_;
  std::deque<Inbox> inboxes_;

  State state_ = State::kSyncing;
  bool draining_ = false;
  bool decommissioned_ = false;
  std::optional<cluster::Proxy> scout_;
  // These exist once the node belongs to a cluster.
  cluster::CatalogPtr catalog_;
  std::optional<SavedCatalog> saved_catalog_;
  std::optional<cluster::Proxy> proxy_;
  std::optional<Handshaker> handshaker_;
  // And this once it serves.
  std::optional<Reporter> reporter_;
  TaskScope tasks_;
};

Node::Node(NodeOptions options, store::Store& store, const std::vector<net::Worker>& workers,
           const std::vector<net::Worker>& bulk_workers, prometheus::Registry& metrics)
    : impl_(std::make_unique<Impl>(std::move(options), store, workers, bulk_workers, metrics)) {}

Node::~Node() = default;

net::LinkHandler& Node::handler(size_t worker) { return impl_->handler(worker); }

void Node::Drain(std::function<void()> done) { impl_->Drain(std::move(done)); }

}  // namespace roundel::node
