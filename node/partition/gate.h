#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "node/capacity/meter.h"
#include "node/partition/statistics.h"
#include "node/replica/replica.h"

namespace roundel::node {

// Asks the sender to try again.
wire::Reply BeingRewound(const cluster::Table& table);

// Decides whether a partition may serve a table now, by the catalog and by the table's capacity.
//
// It keeps the partition's fence: a catalog version in the log, below which no leader may act. So
// however stale a later leader and its routers are, it never writes under an older schema than one
// that the log has seen, nor takes a table that it has not heard of for one that was deleted.
class Gate {
 public:
  // The table, or the answer that refuses the request.
  using TableOrRefusal = std::variant<const cluster::Table*, wire::Reply>;

  Gate(Host& host, const Replica& replica, capacity::Meter& meter, Statistics& statistics);

  void Begin(Leadership& leadership);
  const cluster::Catalog& catalog() const { return host_.catalog(); }
  // Whether the host's catalog has reached the fence.
  bool open() const { return host_.catalog().version() >= fence_; }
  uint64_t applied_fence() const;
  // Raises the fence if the catalog asks for it, and drops the rows of what is being deleted.
  void Follow(Leadership& leadership);
  // Raises the fence to the table's version, ahead of whatever is proposed next.
  void Cover(const cluster::Table& table, Leadership& leadership);
  uint64_t fence() const { return fence_; }

  // Takes the id of a table, an index, a stream or a history, and refuses one that is being
  // deleted.
  TableOrRefusal Find(const wire::Request& request, TableId id) const;
  // The same, and it raises the fence to cover the table.
  TableOrRefusal FindForWrite(const wire::Request& request, TableId id, Leadership& leadership);

  // A refusal if the table or index with this id, which was found, has no capacity left.
  // Here and below, `key` is that of the item concerned, if the request is a transaction's.
  std::optional<wire::Reply> Throttle(const wire::Request& request, TableId id, capacity::Flow flow,
                                      std::string_view key = {});
  // Whether there is such a table or index, and Throttle would let the request pass for now.
  bool WouldAdmit(const wire::Request& request, TableId id, capacity::Flow flow) const;
  // Records the reply's charges.
  void Charge(const wire::Request& request, const cluster::Table& table, capacity::Flow flow,
              const wire::Reply& reply, std::string_view key = {});

 private:
  void Raise(Leadership& leadership);

  Host& host_;
  const Replica& replica_;
  capacity::Meter& meter_;
  Statistics& statistics_;
  // As of the latest leadership.
  uint64_t fence_ = 0;
};

}  // namespace roundel::node
