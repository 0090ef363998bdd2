#pragma once

#include <optional>

#include "base/task.h"
#include "cluster/proxy.h"
#include "node/replica/bulk_queue.h"
#include "node/replica/clocks.h"
#include "node/replica/metrics.h"
#include "node/replica/pacer.h"
#include "node/replica/vouchers.h"
#include "node/store/store.h"
#include "roundel/wire/request.pb.h"

namespace roundel::node {

inline constexpr Duration kTickInterval = 50ms;

class Replica;

// What a replica needs of the loop that it runs on.
class Host {
 public:
  virtual ~Host() = default;

  virtual Loop& loop() = 0;
  virtual store::Store& store() = 0;
  virtual Metrics& metrics() = 0;
  // The newest that this loop has heard of.
  virtual const cluster::Catalog& catalog() const = 0;
  // For calling other partitions. It has the same catalog.
  virtual cluster::Proxy& proxy() = 0;
  virtual const Clocks& clocks() const = 0;
  virtual BulkQueue& bulk_queue() = 0;
  virtual Pacer& pacer() = 0;
  virtual Vouchers& vouchers() = 0;
  // The node's memory for requests that are under way, and one replica's for its log's last
  // entries.
  virtual Budget& queue_memory() = 0;
  virtual uint64_t log_cache_bytes() const = 0;
  // How much work a request may do on the loop; see node/partition/work.h.
  virtual uint64_t quick_work() const = 0;

  // Whether that node is known to have voted from an old copy of its folder.
  virtual bool OldCopyServed(NodeId node) const = 0;
  // This node's folder lacks what the node has acknowledged.
  virtual void OnOutdated() = 0;

  // Collects the replica's effects at the end of the turn, with those of all others.
  virtual void Wake(Replica& replica) = 0;
  // The group is no longer quiet, and needs every tick.
  virtual void ResumeTicks(PartitionId group) = 0;
  // The store shows that a replica has given up some tokens, so a child can run.
  virtual void OnNarrowed() = 0;
  // Ends the turn now. Not from within the end of a turn.
  virtual void EndTurn() = 0;

  // These fill in the cluster.
  virtual void Send(NodeId to, wire::RaftMessage&& message) = 0;
  virtual Task<std::optional<wire::Reply>> CallInBulk(NodeId to, wire::Request request) = 0;

  // Runs `transfer` once those queued before it are done, so that a loop pins one view of the
  // store at a time and has one snapshot's worth of bandwidth.
  virtual void QueueTransfer(Task<> transfer) = 0;
};

}  // namespace roundel::node
