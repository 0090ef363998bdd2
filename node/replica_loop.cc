#include "node/replica_loop.h"

#include <algorithm>

#include "cluster/layout.h"
#include "node/catalog/catalog_service.h"
#include "node/partition/partition.h"
#include "node/reconcile.h"
#include "ring/placement.h"

namespace roundel::node {
namespace {

constexpr Duration kChunkTimeout = 10s;
constexpr Duration kReplaceInterval = 500ms;
constexpr size_t kTicksPerVisit = 1s / kTickInterval;
constexpr size_t kMostEarlyBallots = 16;
// A disk that does 3,000 reads a second gets through these before a router's patience ends.
constexpr size_t kMostPrefetching = 512;
// So that others have their turn beside a delivery of thousands of index entries.
constexpr size_t kMostPrefetchingForOne = 16;

// Acknowledgements travel with entries, and so share their frames.
Peers::Lane LaneOf(const wire::RaftMessage& message) {
  const bool entries = message.kind() == wire::RaftMessage::APPEND ||
                       message.kind() == wire::RaftMessage::APPEND_ACCEPTED ||
                       message.kind() == wire::RaftMessage::APPEND_REJECTED;
  return entries ? Peers::Lane::kEntries : Peers::Lane::kControl;
}

}  // namespace

Peers::Peers(net::Worker worker, cluster::SenderFiller fill_sender,
             std::function<void(NodeId)> on_down)
    : worker_(worker), fill_sender_(std::move(fill_sender)), on_down_(std::move(on_down)) {}

const std::string* Peers::Learnt(NodeId node) const {
  const auto found = addresses_.find(node);
  return found == addresses_.end() ? nullptr : &found->second;
}

cluster::Connection* Peers::To(const cluster::Catalog& catalog, NodeId node, Lane lane) {
  const std::string* address = Learnt(node);
  if (address == nullptr) {
    const wire::Member* member = catalog.FindMember(node);
    if (member == nullptr) return nullptr;
    address = &member->address();
  }
  Dialled& dialled = current_[{node, lane}];
  if (dialled.connection == nullptr || dialled.address != *address) {
    dialled.address = *address;
    dialled.connection =
        &connections_.emplace_back(worker_, *address, fill_sender_, [this, node, lane] {
          if (lane != Lane::kSnapshots) on_down_(node);
        });
  }
  return dialled.connection;
}

ReplicaLoop::ReplicaLoop(net::Worker worker, Loop& bulk_loop, Shared shared, size_t index,
                         size_t count)
    : worker_(worker),
      shared_(std::move(shared)),
      index_(index),
      count_(count),
      proxy_(worker, {.locate = [this](NodeId node) { return peers_.Learnt(node); },
                      .watch = false,
                      .fill_sender = shared_.fill_sender}),
      peers_(worker, proxy_.fill_sender(), [this](NodeId node) { OnPeerDown(node); }),
      clocks_(shared_.node, worker.loop),
      bulk_queue_(worker.loop, bulk_loop, shared_.queue_memory, shared_.metrics),
      vouchers_(shared_.node, {worker.loop.Random() | 1}) {}

void ReplicaLoop::Start(cluster::CatalogPtr catalog) {
  proxy_.SetCatalog(std::move(catalog));
  FollowPlans(/*search_store=*/true);
  Tick();
}

void ReplicaLoop::SetCatalog(cluster::CatalogPtr catalog) {
  const bool replanned = catalog->cluster().version() != this->catalog().cluster().version();
  proxy_.SetCatalog(std::move(catalog));
  if (replanned) FollowPlans(/*search_store=*/false);
  for (auto& [id, running] : services_) {
    running.service->replica().OnCatalog();
    running.service->OnCatalog();
    TickUnlessQuiet(id, running);
  }
}

void ReplicaLoop::FollowPlans(bool search_store) {
  behind_plans_ = false;
  if (stopped_ || proxy_.catalog() == nullptr) return;
  // A recovery may call off a split.
  std::vector<PartitionId> unplanned;
  for (const auto& [id, running] : services_) {
    if (catalog().FindGroup(id) == nullptr) unplanned.push_back(id);
  }
  for (const PartitionId id : unplanned) Retire(id);
  for (const wire::Partition* plan : cluster::GroupsOf(catalog().cluster())) {
    if (plan->id() % count_ == index_) FollowPlan(*plan, search_store);
  }
}

void ReplicaLoop::FollowPlan(const wire::Partition& plan, bool search_store) {
  const PartitionId id{plan.id()};
  const wire::Placement* placement = cluster::PlacementOn(plan, shared_.node);
  const uint64_t planned = placement != nullptr ? placement->replica() : 0;
  if (const auto found = services_.find(id); found != services_.end()) {
    const Replica& running = found->second.service->replica();
    if (running.record().replica() == planned || IsKept(running.record(), plan)) return;
    if (planned != 0 && planned == plan.successor() && running.installing()) {
      behind_plans_ = true;
      return;
    }
    Retire(id);
  } else if (planned == 0 && !search_store) {
    return;
  }

  std::unique_lock placing(shared_.placing);
  Reconciled reconciled = ReconcileReplica(store(), shared_.node, catalog(), plan);
  placing.unlock();
  behind_plans_ = behind_plans_ || reconciled.unfinished;
  if (reconciled.narrowed) OnNarrowed();
  if (reconciled.record) {
    Run(*std::move(reconciled.record));
  } else if (planned != 0 && planned == LostReplica(store(), id) &&
             replacing_.insert(planned).second) {
    tasks_.Spawn(ReplaceLost(id, planned));
  }
}

// Its votes are gone with it, so it is removed, and the group grows again under a new id.
Task<> ReplicaLoop::ReplaceLost(PartitionId group, uint64_t replica) {
  for (bool gone = false; !gone && !stopped_; co_await Sleep(loop(), kReplaceInterval)) {
    const absl::StatusOr<bool> removed =
        co_await AskToRebuild(proxy_, group, replica, loop().Now() + kChunkTimeout);
    gone = removed.value_or(false);
  }
}

void ReplicaLoop::Run(wire::ReplicaRecord record) {
  Host& host = *this;
  const PartitionId id{record.partition().id()};
  const bool newborn = record.partition().has_birth() &&
                       record.compacted().index() == record.partition().birth().index();
  std::unique_ptr<Service> service;
  if (id == cluster::kCatalogGroup) {
    service = std::make_unique<CatalogService>(host, shared_.node, std::move(record),
                                               shared_.log_retention_bytes);
  } else {
    service = std::make_unique<Partition>(host, shared_.node, std::move(record),
                                          shared_.log_retention_bytes, shared_.meter, searcher_);
  }
  Replica& replica = service->replica();
  by_id_[id] = &(services_[id] = {std::move(service)});
  ResumeTicks(id);
  if (!newborn) return;
  // Writes are waiting for its first election.
  replica.Tick();
  for (wire::RaftMessage& ballot : std::exchange(early_ballots_, {})) Receive(std::move(ballot));
}

void ReplicaLoop::Retire(PartitionId group) {
  auto running = services_.extract(group);
  if (running.empty()) return;
  by_id_.erase(group);
  Replica& replica = retired_.emplace_back(std::move(running.mapped().service))->replica();
  replica.Retire();
  std::erase(awake_, &replica);
  std::erase(ticking_, group);
}

void ReplicaLoop::Stop() {
  stopped_ = true;
  while (!services_.empty()) Retire(services_.begin()->first);
}

ReplicaLoop::Running* ReplicaLoop::Find(ClusterId cluster, PartitionId group) {
  const auto found = by_id_.find(group);
  if (found == by_id_.end() || cluster.value != catalog().cluster().id()) return nullptr;
  return found->second;
}

void ReplicaLoop::Receive(wire::RaftMessage&& message) {
  if (Running* running = Find({message.cluster()}, {message.partition()})) {
    shared_.own_history.NoteVoting();
    down_.erase({message.from_node()});
    running->service->replica().Receive(std::move(message));
  } else if (message.kind() == wire::RaftMessage::PRE_VOTE_REQUEST) {
    if (early_ballots_.size() == kMostEarlyBallots) early_ballots_.pop_front();
    early_ballots_.push_back(std::move(message));
  }
}

void ReplicaLoop::Receive(const wire::Beat& beat) {
  if (!vouchers_.Hear(beat)) VoidVouchersOf({beat.loop()}, 0);
  for (const uint64_t group : beat.withdrawn()) {
    const auto found = services_.find({group});
    if (found != services_.end()) found->second.service->replica().DoubtLeader(0);
  }
}

// A call that would keep the loop waiting for the disk waits by itself.
void ReplicaLoop::Handle(Call&& call) {
  const wire::Request& request = call.request;
  Running* running = nullptr;
  if (store().ReadsAreSlow(loop().Now()))
    running = Find({request.cluster()}, {request.partition()});
  std::vector<store::Read> reads;
  if (running != nullptr) reads = running->service->ReadsOf(request);
  std::erase_if(reads, [this](const store::Read& read) { return store().IsCached(read); });

  if (reads.empty()) {
    Dispatch(std::move(call));
  } else if (prefetching_ >= kMostPrefetching ||
             (queue_memory().exhausted() && request.ByteSizeLong() > Admission::kSmallBytes)) {
    running->service->Answer(call.caller, ReplyOf(wire::OVERLOADED));
  } else {
    tasks_.Spawn(DispatchWhenCached(std::move(call), std::move(reads)));
  }
}

// Nothing is decided about the call until then, so it is as if the network had delayed it.
Task<> ReplicaLoop::DispatchWhenCached(Call call, std::vector<store::Read> reads) {
  Budget::Share memory(queue_memory());
  memory.Force(call.request.ByteSizeLong());
  for (std::span left(reads); !left.empty();) {
    const std::span some = left.first(std::min(left.size(), kMostPrefetchingForOne));
    left = left.subspan(some.size());
    co_await Prefetch(some);
  }
  memory.Force(0);
  Dispatch(std::move(call));
}

Task<> ReplicaLoop::Prefetch(std::span<const store::Read> reads) {
  metrics().prefetches.Increment(static_cast<double>(reads.size()));
  prefetching_ += reads.size();
  Eventual<bool> cached;
  size_t left = reads.size();
  for (const store::Read& read : reads) {
    store().Prefetch(read, loop(), [&] {
      if (--left == 0) cached.Set(true);
    });
  }
  co_await cached;
  prefetching_ -= reads.size();
}

void ReplicaLoop::Dispatch(Call&& call) {
  const wire::Request& request = call.request;
  const PartitionId id{request.partition()};
  Running* running = Find({request.cluster()}, id);
  if (request.has_cancel()) {
    bulk_queue_.Cancel(call);
  } else if (running == nullptr) {
    call.caller.Answer(ReplyOf(wire::NOT_LEADER));
  } else if (request.has_snapshot_chunk()) {
    call.caller.Answer(ReplyOf(running->service->replica().Receive(request.snapshot_chunk())));
  } else if (request.has_scrub() || request.has_fetch_digest()) {
    running->service->HandleScrub(call);
  } else {
    running->service->Handle(std::move(call));
    TickUnlessQuiet(id, *running);
  }
}

uint64_t ReplicaLoop::log_cache_bytes() const {
  const wire::Cluster& cluster = catalog().cluster();
  const size_t replicas = ring::kReplicas * cluster.ring_size() /
                          std::max<size_t>(cluster.members_size(), ring::kReplicas);
  return std::min(raft::Options().max_cache_bytes, shared_.log_cache_bytes / (replicas + 1));
}

std::vector<wire::NodeDescription::Replica> ReplicaLoop::DescribeReplicas() {
  std::vector<wire::NodeDescription::Replica> replicas;
  replicas.reserve(services_.size());
  for (auto& [id, running] : services_) replicas.push_back(running.service->Describe());
  return replicas;
}

ReplicaLoop::Gauges ReplicaLoop::MeasureReplicas() {
  Gauges gauges;
  for (const wire::VectorCache& cache : searcher_.Describe()) {
    gauges.vectors_unlinked += cache.unlinked_vectors();
    gauges.vector_memory_short |= cache.short_of_memory();
  }
  for (const cluster::Table* table : catalog().recovery_tables()) {
    gauges.history_bytes[table->history()] = 0;
  }
  for (auto& [id, running] : services_) {
    Replica& replica = running.service->replica();
    const bool leads = replica.leadership() != nullptr;
    gauges.leaders += leads ? 1 : 0;
    gauges.leads_catalog |= leads && id == cluster::kCatalogGroup;
    if (replica.stopped()) {
      ++gauges.halted;
    } else if (replica.quiet()) {
      ++gauges.quiet;
    }
    if (!leads) continue;
    gauges.lag = std::max(gauges.lag, replica.Lag());
    gauges.outbox_bytes += running.service->outbox_bytes();
    if (!gauges.history_bytes.empty()) running.service->AddHistoryBytes(gauges.history_bytes);
  }
  return gauges;
}

bool ReplicaLoop::Drain() {
  bool drained = true;
  for (auto& [id, running] : services_) drained &= running.service->replica().Drain();
  return drained;
}

// Each dial of a dead node fails, and there may be thousands of groups to tell.
void ReplicaLoop::OnPeerDown(NodeId node) {
  if (!down_.insert(node).second) return;
  for (auto& [id, running] : services_) running.service->replica().PeerDown(node);
}

// A loop that was held up ticks late, not often, so its own pause never looks like others' silence.
void ReplicaLoop::Tick() {
  if (behind_plans_) FollowPlans(/*search_store=*/false);
  std::erase_if(retired_, [](const std::unique_ptr<Service>& service) { return !service->busy(); });
  TickVouchers();
  TickBusyGroups();
  VisitSomeGroups();
  bulk_queue_.Tick();
  searcher_.Tick();
  loop().After(kTickInterval, [this, due = loop().Now() + kTickInterval] {
    // One long pause is not slowness.
    const Duration late = std::min(loop().Now() - due, 2 * kTickInterval);
    lateness_ = (7 * lateness() + late) / 8;
    Tick();
  });
}

void ReplicaLoop::TickUnlessQuiet(PartitionId id, Running& running) {
  if (running.ticking || running.service->quiet()) return;
  running.ticking = true;
  ticking_.push_back(id);
}

void ReplicaLoop::ResumeTicks(PartitionId group) {
  if (const auto found = by_id_.find(group); found != by_id_.end())
    TickUnlessQuiet(group, *found->second);
}

void ReplicaLoop::TickBusyGroups() {
  for (const PartitionId id : std::exchange(ticking_, {})) {
    Running& running = *by_id_.at(id);
    running.service->Tick();
    running.ticking = false;
    TickUnlessQuiet(id, running);
  }
}

// Even a quiet group has things that fall due: expiries, scrubs, generations of retry records.
void ReplicaLoop::VisitSomeGroups() {
  if (ticks_++ % kTicksPerVisit == 0) next_to_visit_ = {};
  auto next = services_.lower_bound(next_to_visit_);
  for (size_t left = (services_.size() / kTicksPerVisit) + 1; left > 0 && next != services_.end();
       --left, ++next) {
    auto& [id, running] = *next;
    if (!running.ticking) running.service->Tick();
    TickUnlessQuiet(id, running);
    if (auto load = running.service->TakeLoad()) loads_[id] = *std::move(load);
    next_to_visit_ = {id.value + 1};
  }
}

void ReplicaLoop::TickVouchers() {
  const Vouchers::Due due = vouchers_.Tick();
  for (const Vouchers::Giver giver : due.silent_givers)
    VoidVouchersOf(giver, Vouchers::kPatienceTicks);
  for (const NodeId node : due.silent_peers) {
    for (auto& [id, running] : services_) {
      Replica& replica = running.service->replica();
      if (replica.quiet() && replica.leadership() != nullptr) replica.PeerDown(node);
    }
  }
  if (!due.beat) return;
  std::erase_if(vouchers_.peers(),
                [&](const auto& peer) { return catalog().FindMember(peer.first) == nullptr; });
  for (const auto& [node, silent_ticks] : vouchers_.peers()) {
    peers_.To(catalog(), node, Peers::Lane::kControl)->Send(*due.beat);
  }
}

void ReplicaLoop::VoidVouchersOf(Vouchers::Giver giver, int silent_ticks) {
  for (auto& [id, running] : services_) {
    Replica& replica = running.service->replica();
    if (replica.voucher() == giver) replica.DoubtLeader(silent_ticks);
  }
}

void ReplicaLoop::Wake(Replica& replica) {
  if (awake_.empty()) loop().Defer([this] { EndTurn(); });
  awake_.push_back(&replica);
}

// All that the replicas did in this turn becomes one write to the store, and at most one sync. Raft
// counts an entry towards a majority only once Synced is called for it.
void ReplicaLoop::EndTurn() {
  const std::vector<Replica*> replicas = std::exchange(awake_, {});
  std::vector<std::pair<Replica*, raft::WriteId>> writes;
  batch_.Clear();
  for (Replica* replica : replicas) {
    if (const auto write = replica->Collect(batch_)) writes.emplace_back(replica, *write);
  }
  if (!batch_.empty()) store().Write(batch_);
  if (!writes.empty()) {
    store().Sync(loop(), [this, writes = std::move(writes), began = loop().Now(),
                          sequence = store().sequence()] {
      // First, since the acknowledgements that follow carry the position, by which peers would
      // later know a copy of this folder that lacks these writes.
      shared_.own_history.Advance(sequence);
      metrics().sync_seconds.Observe(Seconds(loop().Now() - began));
      for (const auto& [replica, write] : writes) replica->Synced(write);
    });
  }
  // This answers clients without waiting for that sync. What it answers for was committed, and so
  // synced by a majority, in an earlier turn. If the applied rows are lost, the log brings them
  // back.
  for (Replica* replica : replicas) replica->Written();
}

void ReplicaLoop::Send(NodeId to, wire::RaftMessage&& message) {
  message.set_cluster(catalog().cluster().id());
  if (cluster::Connection* peer = peers_.To(catalog(), to, LaneOf(message))) peer->Send(message);
}

Task<std::optional<wire::Reply>> ReplicaLoop::CallInBulk(NodeId to, wire::Request request) {
  request.set_cluster(catalog().cluster().id());
  cluster::Connection* peer = peers_.To(catalog(), to, Peers::Lane::kSnapshots);
  if (peer == nullptr) co_return std::nullopt;
  cluster::Connection::Attempt attempt = co_await peer->Call(request, loop().Now() + kChunkTimeout);
  co_return std::move(attempt.reply);
}

void ReplicaLoop::QueueTransfer(Task<> transfer) {
  transfers_.push_back(std::move(transfer));
  if (transfers_.size() == 1) tasks_.Spawn(RunTransfers());
}

Task<> ReplicaLoop::RunTransfers() {
  for (; !transfers_.empty(); transfers_.pop_front()) co_await transfers_.front();
}

}  // namespace roundel::node
