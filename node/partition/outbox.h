#pragma once

#include <deque>
#include <map>
#include <vector>

#include "base/task.h"
#include "node/capacity/meter.h"
#include "node/partition/gate.h"
#include "roundel/wire/records.pb.h"

namespace roundel::node {

// Carries a partition's changes to global indexes. A change is committed with its item, under the
// entry's log index, and deleted once the partition that holds its row has committed it.
//
// One round of deliveries is under way at a time, so each target gets changes in order. A new
// leader repeats some, which the target knows by their sequence and drops.
class Outbox {
 public:
  Outbox(Host& host, Replica& replica, const Gate& gate, capacity::Meter& meter);

  // For the partition, as its leadership begins and ends.
  void Begin();
  void End();

  // Adds the record to `changes`, which must be committed at `index`.
  void Add(wire::OutboxRecord record, raft::LogIndex index, store::Batch& changes);
  // Starts on whatever is applied and not delivered.
  void Pump();
  // Deletes what has been delivered.
  void Trim(Leadership& leadership);

  // Whether writes that would add to it must be refused.
  bool full() const;
  // The same, while the partition waits to split.
  bool closed() const { return closed_; }
  void set_closed(bool closed) { closed_ = closed; }
  // Whether it has nothing to deliver or to trim.
  bool idle() const { return pending_.empty() && untrimmed_.empty(); }
  uint64_t bytes() const { return bytes_; }
  bool busy() const { return tasks_.running() > 0; }
  bool Delivered(raft::LogIndex through) const;
  // Waits until all that is applied now has been delivered.
  void Await(Leadership::Done done);

 private:
  struct Pending {
    raft::LogIndex index;
    uint64_t bytes = 0;
  };
  struct Waiter {
    raft::LogIndex through;
    Leadership::Done done;
  };
  struct Round {
    size_t records = 0;
    std::map<PartitionId, wire::Request> deliveries;
    // For each change: its index, and when it was written.
    std::vector<std::pair<TableId, WallTime>> written;
  };

  bool CanDeliver();
  Task<> Run();
  Round NextRound();
  Task<bool> Deliver(Round& round);
  void Complete(const Round& round);

  Host& host_;
  Replica& replica_;
  const Gate& gate_;
  capacity::Meter& meter_;
  std::deque<Pending> pending_;
  uint64_t bytes_ = 0;
  bool closed_ = false;
  std::vector<raft::LogIndex> untrimmed_;
  std::deque<Waiter> waiters_;
  // Counts leaderships, so that a round knows when its own has ended.
  uint64_t ended_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::node
