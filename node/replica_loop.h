// A node's event loops, each with its replicas and its links to the other nodes.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/task.h"
#include "cluster/catalog.h"
#include "cluster/connection.h"
#include "cluster/layout.h"
#include "node/capacity/meter.h"
#include "node/history.h"
#include "node/partition/searcher.h"
#include "node/replica/service.h"

namespace roundel::node {

// One loop's links to the other nodes. Each kind of traffic has a connection of its own, so that
// heartbeats never queue behind entries, nor entries behind a snapshot.
class Peers {
 public:
  enum class Lane : uint8_t { kControl, kEntries, kSnapshots };

  // `on_down` hears when a node's link for control or entries breaks.
  Peers(net::Worker worker, cluster::SenderFiller fill_sender, std::function<void(NodeId)> on_down);

  // A member's own word for where it is, which outranks the catalog's: after every node has moved,
  // the catalog cannot be corrected until they have found each other.
  void Learn(const wire::Member& member) { addresses_[{member.id()}] = member.address(); }
  // Null if the member has not said.
  const std::string* Learnt(NodeId node) const;

  // Null for a node that is not a member.
  cluster::Connection* To(const cluster::Catalog& catalog, NodeId node, Lane lane);

 private:
  struct Dialled {
    std::string address;
    cluster::Connection* connection = nullptr;
  };

  net::Worker worker_;
  cluster::SenderFiller fill_sender_;
  std::function<void(NodeId)> on_down_;
  std::map<NodeId, std::string> addresses_;
  std::map<std::pair<NodeId, Lane>, Dialled> current_;
  // Those to old addresses too, as a connection must last until its loop stops.
  std::list<cluster::Connection> connections_;
};

// The replicas that share one loop. All that they do in a turn becomes one write to the store, at
// most one sync, and one frame for each link. Only that loop may call it.
class ReplicaLoop final : private Host {
 public:
  // What all of a node's loops have in common.
  struct Shared {
    NodeId node;
    store::Store& store;
    capacity::Meter& meter;
    Metrics& metrics;
    uint64_t log_retention_bytes;
    Budget& queue_memory;
    Budget& vector_memory;
    // For all the node's replicas together.
    uint64_t log_cache_bytes;
    uint64_t quick_work;
    OwnHistory& own_history;
    const PeerHistories& peer_histories;
    // Held while replicas are made and deleted, since that depends on those of other loops.
    std::mutex& placing;
    // These three are called on any loop.
    cluster::SenderFiller fill_sender;
    std::function<void()> on_outdated;
    std::function<void()> on_narrowed;
  };

  struct Gauges {
    uint64_t leaders = 0;
    uint64_t halted = 0;
    uint64_t quiet = 0;
    uint64_t lag = 0;
    uint64_t outbox_bytes = 0;
    bool leads_catalog = false;
    uint64_t vectors_unlinked = 0;
    bool vector_memory_short = false;
    // By history.
    std::map<TableId, uint64_t> history_bytes;
  };

  // It takes the groups whose ids leave the remainder `index` when divided by `count`.
  ReplicaLoop(net::Worker worker, Loop& bulk_loop, Shared shared, size_t index, size_t count);

  // Until then the loop serves nothing. Everything in the store must be synced.
  void Start(cluster::CatalogPtr catalog);
  // Makes and deletes replicas as it says, so the store must have its cluster.
  void SetCatalog(cluster::CatalogPtr catalog);
  // Looks in the store for replicas that a split has made.
  void FindChildren() { FollowPlans(/*search_store=*/true); }
  // Stops the group's replica, if it is here, until the next change of the cluster.
  void Retire(PartitionId group);
  // Stops every replica for good, and leaves the store as it is.
  void Stop();

  void Receive(wire::RaftMessage&& message);
  void Receive(const wire::Beat& beat);
  void Handle(Call&& call);

  std::vector<wire::NodeDescription::Replica> DescribeReplicas();
  Gauges MeasureReplicas();
  std::vector<wire::VectorCache> DescribeVectorCaches() { return searcher_.Describe(); }
  // What the partitions that it leads have had to report since the last call.
  cluster::Loads TakeLoads() { return std::exchange(loads_, {}); }
  // See Replica::Drain.
  bool Drain();

  Loop& loop() override { return worker_.loop; }
  Peers& peers() { return peers_; }
  Clocks& clocks() { return clocks_; }
  // How late its ticks have been of late. Any thread may ask.
  Duration lateness() const { return lateness_; }

 private:
  struct Running {
    std::unique_ptr<Service> service;
    // Whether it is in ticking_.
    bool ticking = false;
  };

  store::Store& store() override { return shared_.store; }
  Metrics& metrics() override { return shared_.metrics; }
  const cluster::Catalog& catalog() const override { return *proxy_.catalog(); }
  cluster::Proxy& proxy() override { return proxy_; }
  const Clocks& clocks() const override { return clocks_; }
  BulkQueue& bulk_queue() override { return bulk_queue_; }
  Pacer& pacer() override { return pacer_; }
  Vouchers& vouchers() override { return vouchers_; }
  Budget& queue_memory() override { return shared_.queue_memory; }
  uint64_t log_cache_bytes() const override;
  uint64_t quick_work() const override { return shared_.quick_work; }
  bool OldCopyServed(NodeId node) const override {
    return shared_.peer_histories.OldCopyServed(node);
  }
  void OnOutdated() override { shared_.on_outdated(); }
  void Wake(Replica& replica) override;
  void ResumeTicks(PartitionId group) override;
  void OnNarrowed() override { shared_.on_narrowed(); }
  void EndTurn() override;
  void Send(NodeId to, wire::RaftMessage&& message) override;
  Task<std::optional<wire::Reply>> CallInBulk(NodeId to, wire::Request request) override;
  void QueueTransfer(Task<> transfer) override;

  // Null unless the group is here, and of this cluster.
  Running* Find(ClusterId cluster, PartitionId group);
  Task<> DispatchWhenCached(Call call, std::vector<store::Read> reads);
  Task<> Prefetch(std::span<const store::Read> reads);
  void Dispatch(Call&& call);
  void FollowPlans(bool search_store);
  void FollowPlan(const wire::Partition& plan, bool search_store);
  void Run(wire::ReplicaRecord record);
  Task<> ReplaceLost(PartitionId group, uint64_t replica);
  void OnPeerDown(NodeId node);
  void Tick();
  void TickUnlessQuiet(PartitionId id, Running& running);
  void TickBusyGroups();
  void VisitSomeGroups();
  void TickVouchers();
  void VoidVouchersOf(Vouchers::Giver giver, int silent_ticks);
  Task<> RunTransfers();

  net::Worker worker_;
  Shared shared_;
  size_t index_;
  size_t count_;
  cluster::Proxy proxy_;
  Peers peers_;
  Clocks clocks_;
  BulkQueue bulk_queue_;
  Pacer pacer_;
  Vouchers vouchers_;
  Searcher searcher_{*this, shared_.vector_memory};
  std::atomic<Duration> lateness_{};
  std::map<PartitionId, Running> services_;
  // The same, for the lookup that every message needs.
  absl::flat_hash_map<PartitionId, Running*> by_id_;
  // Those whose links have broken, and who have sent no Raft message since.
  std::set<NodeId> down_;
  // Those that are not quiet, and so get every tick.
  std::vector<PartitionId> ticking_;
  // All are visited once a second, a few at each tick.
  uint64_t ticks_ = 0;
  PartitionId next_to_visit_;
  cluster::Loads loads_;
  // For groups that are not here. A child's first candidate may be a moment ahead of this node.
  std::deque<wire::RaftMessage> early_ballots_;
  std::vector<std::unique_ptr<Service>> retired_;
  // A replica could not yet be replaced or made.
  bool behind_plans_ = false;
  bool stopped_ = false;
  // Replicas that were lost to damage, and whose replacement is being asked for.
  std::set<uint64_t> replacing_;
  // Reads of the store that calls are waiting for.
  size_t prefetching_ = 0;
  std::vector<Replica*> awake_;
  store::Batch batch_;
  std::deque<Task<>> transfers_;
  TaskScope tasks_;
};

// A node's replica loops. The first is its main loop: it runs whatever concerns the whole
// node, and only it may call Tell and Ask.
class ReplicaLoops {
 public:
  ReplicaLoops(const std::vector<net::Worker>& workers,
               const std::vector<net::Worker>& bulk_workers, const ReplicaLoop::Shared& shared) {
    for (size_t i = 0; i < workers.size(); ++i) {
      loops_.push_back(std::make_unique<ReplicaLoop>(workers[i], bulk_workers.at(i).loop, shared, i,
                                                     workers.size()));
    }
  }

  size_t size() const { return loops_.size(); }
  ReplicaLoop& operator[](size_t index) const { return *loops_[index]; }
  Loop& main_loop() const { return loops_.front()->loop(); }
  // The catalog is on the main loop.
  size_t IndexOf(PartitionId group) const { return group.value % loops_.size(); }

  // Calls a copy of `news` with each of them, on its own thread; on the main loop, at once.
  template <typename News>
  void Tell(const News& news) const {
    news(*loops_.front());
    for (size_t i = 1; i < size(); ++i) {
      loops_[i]->loop().Post([news, &replica_loop = *loops_[i]] { news(replica_loop); });
    }
  }

  // Calls the method on each of them, on its own thread, and yields the results.
  template <typename Result>
  Task<std::vector<Result>> Ask(Result (ReplicaLoop::*question)()) const {
    std::vector<Result> results;
    for (const std::unique_ptr<ReplicaLoop>& replica_loop : loops_) {
      Eventual<Result> answer;
      replica_loop->loop().Post([this, question, &replica_loop, &answer] {
        main_loop().Post([&answer, result = (*replica_loop.*question)()]() mutable {
          answer.Set(std::move(result));
        });
      });
      results.push_back(co_await answer);
    }
    co_return results;
  }

 private:
  std::vector<std::unique_ptr<ReplicaLoop>> loops_;
};

}  // namespace roundel::node
