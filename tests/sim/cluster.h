#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/check.h"
#include "tests/sim/hosts.h"

namespace roundel::sim {

struct Shape {
  int nodes = 3;
  int routers = 2;
  int partitions = 3;
  size_t loops = 1;  // In each node.
  uint64_t log_retention_bytes = node::NodeOptions().log_retention_bytes;
  uint64_t quick_work = node::NodeOptions().quick_work;
  uint32_t burst_seconds = 300;
  Duration slowest_sync = 2ms;
  router::RouterOptions router_options;
  // Only streams and expiry may need this.
  bool clocks_agree = false;
  // Zero is the product's default.
  uint32_t dead_after_seconds = 0;
  uint32_t scrub_every_seconds = 0;
  uint32_t level = cluster::kHighestLevel;
  // With zero, partitions split only when they are asked to.
  uint64_t split_size_bytes = 0;
  double vector_share = node::NodeOptions().vector_share;
  // The founders take them in turn.
  std::vector<std::string> zones{""};
};

using Rows = std::map<std::string, std::string>;
Rows RowsIn(const store::Reader& store, const store::Range& range);

// The product's nodes and routers in a world of their own, initialised and ready. Methods that
// return a result rather than a task run the world until they have it, so no task may call them.
class Cluster {
 public:
  Cluster(uint64_t seed, const Shape& shape);
  ~Cluster();

  World& world() { return world_; }
  Network& network() { return network_; }
  std::deque<NodeHost>& nodes() { return nodes_; }
  std::deque<RouterHost>& routers() { return routers_; }
  // Starts a new node, with the founders for its seeds.
  NodeHost& AddNode(const std::string& zone = {});
  NodeHost& AnyNode() { return nodes_[world_.Below(nodes_.size())]; }
  RouterHost& AnyRouter() { return routers_[world_.Below(routers_.size())]; }

  // These belong to an observer's host, which no fault touches. Clients run there.
  Loop& loop() { return observer_.loop; }
  cluster::Proxy& proxy() { return *proxy_; }
  // Sends a node a message that no replica did.
  void Forge(const std::string& address, const wire::RaftMessage& message);

  template <typename T>
  T Await(Task<T> task) {
    std::optional<T> result;
    TaskScope scope;
    scope.Spawn(Store(std::move(task), result));
    CHECK(world_.RunUntil([&] { return result.has_value(); }, 1h), "the task never ended");
    return *std::move(result);
  }
  // Nobody awaits the result.
  template <typename T>
  void Spawn(Task<T> task) {
    errands_.Spawn(Discard(std::move(task)));
  }
  template <typename Request>
  ResultOf<Request> Execute(Request request, int router = 0,
                            Duration timeout = router::kDefaultTimeout) {
    return Await(routers_[router].Send(std::move(request), timeout));
  }

  // Follows every page. It reads a table strongly.
  absl::StatusOr<std::vector<item::Item>> ScanAll(const std::string& table,
                                                  std::optional<std::string> index = {});

  // As at the founding.
  const cluster::Catalog& layout() const { return *layout_; }
  // As the observer has last heard.
  const cluster::Catalog& catalog() const { return *proxy_->catalog(); }
  // The preferred leader is first.
  std::vector<NodeHost*> ReplicasOf(PartitionId group);
  // Waits until a node says that it leads, and gives the one with the latest term.
  NodeHost& LeaderOf(PartitionId group);
  // The replicated rows that the node holds for the group.
  Rows RowsOf(NodeHost& node, PartitionId group) const;
  // The sum over all nodes of a gauge, or of a counter in all their lives.
  uint64_t Metric(const std::string& name) const;

  // Blocks both ways between these hosts and all other nodes and routers.
  void Isolate(const std::vector<std::string>& side);
  std::vector<Network::Hop> HopsAround(const std::vector<std::string>& side) const;
  // Mends the network and the disks, and starts whatever is not running.
  void Heal();
  // Waits until nothing is left to move.
  absl::Status Balance();
  // Waits for that, for the replicas of each group to hold equal rows that are rightly counted,
  // and for the other nodes to hold none.
  absl::Status Converge();

 private:
  template <typename T>
  static Task<> Store(Task<T> task, std::optional<T>& result) {
    result.emplace(co_await task);
  }

  template <typename T>
  static Task<> Discard(Task<T> task) {
    std::ignore = co_await task;
  }

  absl::Status CompareReplicas(PartitionId group);
  // The members, and each move or split with the state of its replicas.
  std::string DescribeChanges();
  absl::Status CheckNoRowIsStray();
  absl::Status CheckTallies(PartitionId partition);

  Shape shape_;
  std::vector<std::string> seeds_;
  World world_;
  Network network_{world_};
  std::unique_ptr<prometheus::Registry> metrics_;
  std::deque<NodeHost> nodes_;
  std::deque<RouterHost> routers_;
  net::Worker observer_;
  std::optional<cluster::Proxy> proxy_;
  std::map<std::string, cluster::Connection> forgers_;
  cluster::CatalogPtr layout_;
  TaskScope errands_;
};

}  // namespace roundel::sim
