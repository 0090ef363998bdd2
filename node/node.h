#pragma once

#include <absl/status/status.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "net/link.h"
#include "node/capacity/units.h"
#include "node/store/store.h"
#include "roundel/wire/catalog.pb.h"

namespace prometheus {
class Registry;
}

namespace roundel::node {

struct NodeOptions {
  // Where others reach this node.
  std::string address;
  std::string zone;
  std::vector<std::string> seeds;
  // How much of each partition's log is kept for a replica that lags. One that falls further
  // behind is sent a snapshot.
  uint64_t log_retention_bytes = uint64_t{16} << 20;
  // The whole node's. The store leaves an eighth for queues, and a thirty-second for log caches.
  uint64_t memory_bytes = uint64_t{1} << 30;
  // The most of that which vectors may take. The store's cache shrinks by as much as they do.
  double vector_share = 0.25;
  // What a request may do before it moves to a bulk loop; see node/partition/work.h.
  uint64_t quick_work = 256 << 10;
  // Run from a folder that was found to be an old copy, unless a running peer objects again.
  bool accept_outdated = false;
  // Its data will not outlive it, and no client has used that data before.
  bool disposable = false;
  // Is told once, on any loop, why the node has stopped serving. DataLoss means that the folder is
  // an old copy, and that the node may join again with an empty one.
  std::function<void(absl::Status)> on_refusal;
  // Hears of the cluster at the start and with each change of the catalog, on one of the loops.
  std::function<void(const wire::Cluster&)> on_cluster;
  capacity::OnThrottle on_throttle;
};

// A storage node: a replica of some partitions, and perhaps of the catalog, spread over its
// workers' loops. Make it before the loops run, and destroy it after they stop and before the
// store. Its metrics carry its address, so nodes may share a registry.
class Node {
 public:
  // There is a bulk worker for each worker, of which only the loop is used.
  Node(NodeOptions options, store::Store& store, const std::vector<net::Worker>& workers,
       const std::vector<net::Worker>& bulk_workers, prometheus::Registry& metrics);
  ~Node();

  // Takes the links that are accepted on the loop of `workers[worker]`.
  net::LinkHandler& handler(size_t worker);

  // Hands over leadership and finishes the requests under way, taking a few seconds at most, then
  // calls `done` on one of the loops. Any thread may call it, once.
  void Drain(std::function<void()> done);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace roundel::node
