#pragma once

#include <vector>

#include "node/partition/edit.h"
#include "node/partition/evaluator.h"
#include "node/partition/gate.h"
#include "node/partition/hybrid_clock.h"
#include "node/partition/locks.h"

namespace roundel::node {

// Evaluates and stages a leader's writes to items, whether they come alone or in a transaction.
class Writer {
 public:
  struct Result : Evaluation {
    // Null if the write was refused for a reason that may pass, or for want of its table. Any other
    // result, even an invalid write, rests on the item, so it is charged and goes through the log.
    const cluster::Table* table = nullptr;
  };

  Writer(Host& host, const Replica& replica, Gate& gate, Outbox& outbox, const Locks& locks,
         ExpirySchedule& schedule, Statistics& statistics);

  void Begin(const Leadership& leadership);

  // Changes no item and charges nothing. It may raise the fence, so call it before making an Edit.
  // The outcome is WORKING if the evaluator has deferred the write.
  Result Evaluate(const wire::Request& request, const wire::Write& write, Leadership& leadership,
                  Evaluator& evaluator);
  Edit NewEdit(Leadership& leadership) {
    const WallTime now = host_.clocks().Stamp(replica_.plan());
    return {leadership, replica_.group(), now, outbox_, schedule_, statistics_};
  }
  // Adds the effect to the edit, with what the table's history and backups under way must keep of
  // the old item. For an effect with an undo row and no stamp, the clock must have caught up.
  void Stage(const Effect& effect, const Leadership& leadership, Edit& edit);
  HybridClock& clock() { return clock_; }

  // Stands for the version of an item that is absent. It differs from every stored version, and
  // changes if the item comes and goes again.
  uint64_t VersionOfAbsent(TableId table, std::string_view key) const;

 private:
  std::optional<wire::Reply> RefusalByIndexes(const wire::Request& request, const Effect& effect);

  Host& host_;
  const Replica& replica_;
  Gate& gate_;
  Outbox& outbox_;
  const Locks& locks_;
  ExpirySchedule& schedule_;
  Statistics& statistics_;
  HybridClock clock_{host_, replica_};
  raft::LogIndex began_at_;
  // By a hash of the table and the key: a log index no earlier than the last deletion. Empty until
  // the leadership deletes an item.
  std::vector<raft::LogIndex> deleted_at_;
};

}  // namespace roundel::node
