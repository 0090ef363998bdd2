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
      peers_(worker, proxy_.fill_sender(),
             [this](NodeId node) {
               for (const auto& [id, service] : services_) service->replica().PeerDown(node);
             }),
      clocks_(shared_.node, worker.loop),
      bulk_queue_(worker.loop, bulk_loop, shared_.queue_memory, shared_.metrics) {}

void ReplicaLoop::Start(cluster::CatalogPtr catalog) {
  proxy_.SetCatalog(std::move(catalog));
  FollowPlans(/*starting=*/true);
  Tick();
}

void ReplicaLoop::SetCatalog(cluster::CatalogPtr catalog) {
  const bool replanned = catalog->cluster().version() != this->catalog().cluster().version();
  proxy_.SetCatalog(std::move(catalog));
  if (replanned) FollowPlans(/*starting=*/false);
  for (const auto& [id, service] : services_) service->OnCatalog();
}

void ReplicaLoop::FollowPlans(bool starting) {
  behind_plans_ = false;
  if (stopped_) return;
  const std::vector<const wire::Partition*> plans = cluster::GroupsOf(catalog().cluster());
  for (size_t id = index_; id < plans.size(); id += count_) {
    const wire::Placement* placement = cluster::PlacementOn(*plans[id], shared_.node);
    const uint64_t planned = placement != nullptr ? placement->replica() : 0;
    const auto service = services_.find({id});
    const uint64_t running =
        service != services_.end() ? service->second->replica().raft().self().replica.value : 0;
    if (running == planned && !starting) continue;
    if (running != 0 && IsKept(service->second->replica().record(), *plans[id])) continue;
    if (running != 0 && planned != 0 && planned == plans[id]->successor() &&
        service->second->replica().installing()) {
      behind_plans_ = true;
      continue;
    }
    Retire({id});
    if (std::optional<wire::ReplicaRecord> record =
            ReconcileReplica(store(), shared_.node, *plans[id])) {
      behind_plans_ = behind_plans_ || (record->replica() != planned && record->installing());
      Run(*std::move(record));
    } else if (planned != 0 && planned == LostReplica(store(), {id}) &&
               replacing_.insert(planned).second) {
      tasks_.Spawn(ReplaceLost({id}, planned));
    }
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
  if (id == cluster::kCatalogGroup) {
    services_[id] = std::make_unique<CatalogService>(host, shared_.node, std::move(record),
                                                     shared_.log_retention_bytes);
  } else {
    services_[id] = std::make_unique<Partition>(host, shared_.node, std::move(record),
                                                shared_.log_retention_bytes, shared_.meter);
  }
}

void ReplicaLoop::Retire(PartitionId group) {
  auto service = services_.extract(group);
  if (service.empty()) return;
  Replica& replica = retired_.emplace_back(std::move(service.mapped()))->replica();
  replica.Retire();
  std::erase(awake_, &replica);
}

void ReplicaLoop::Stop() {
  stopped_ = true;
  while (!services_.empty()) Retire(services_.begin()->first);
}

Service* ReplicaLoop::Find(ClusterId cluster, PartitionId group) {
  const auto found = services_.find(group);
  if (found == services_.end() || cluster.value != catalog().cluster().id()) return nullptr;
  return found->second.get();
}

void ReplicaLoop::Receive(wire::RaftMessage&& message) {
  if (Service* service = Find({message.cluster()}, {message.partition()})) {
    shared_.own_history.NoteVoting();
    service->replica().Receive(std::move(message));
  }
}

void ReplicaLoop::Handle(Call call) {
  const wire::Request& request = call.request;
  Service* service = Find({request.cluster()}, {request.partition()});
  if (request.has_cancel()) {
    bulk_queue_.Cancel(call);
  } else if (service == nullptr) {
    call.caller.Answer(ReplyOf(wire::NOT_LEADER));
  } else if (request.has_snapshot_chunk()) {
    call.caller.Answer(ReplyOf(service->replica().Receive(request.snapshot_chunk())));
  } else if (request.has_scrub() || request.has_fetch_digest()) {
    service->HandleScrub(call);
  } else {
    service->Handle(std::move(call));
  }
}

uint64_t ReplicaLoop::log_cache_bytes() const {
  const wire::Cluster& cluster = catalog().cluster();
  const size_t replicas = ring::kReplicas * cluster.ring_size() /
                          std::max<size_t>(cluster.members_size(), ring::kReplicas);
  return std::min(raft::Options().max_cache_bytes, shared_.log_cache_bytes / (replicas + 1));
}

ReplicaLoop::Survey ReplicaLoop::TakeSurvey() {
  Survey survey;
  for (const auto& [id, service] : services_) {
    survey.replicas.push_back(service->Describe());
    survey.lag = std::max(survey.lag, service->replica().Lag());
    survey.outbox_bytes += service->outbox_bytes();
  }
  return survey;
}

bool ReplicaLoop::Drain() {
  bool drained = true;
  for (const auto& [id, service] : services_) drained &= service->replica().Drain();
  return drained;
}

// A loop that was held up ticks late, not often, so its own pause never looks like others' silence.
void ReplicaLoop::Tick() {
  if (behind_plans_) FollowPlans(/*starting=*/false);
  std::erase_if(retired_, [](const std::unique_ptr<Service>& service) { return !service->busy(); });
  for (const auto& [id, service] : services_) service->Tick();
  bulk_queue_.Tick();
  loop().After(kTickInterval, [this, due = loop().Now() + kTickInterval] {
    // One long pause is not slowness.
    const Duration late = std::min(loop().Now() - due, 2 * kTickInterval);
    lateness_ = (7 * lateness() + late) / 8;
    Tick();
  });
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
