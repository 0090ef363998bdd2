#pragma once

#include "base/task.h"
#include "node/partition/writer.h"
#include "node/replica/service.h"

namespace roundel::node {

// A leader's part in the transactions that touch its items (docs/transactions.md).
class Participant {
 public:
  Participant(Host& host, Replica& replica, Gate& gate, Writer& writer, Locks& locks);

  void Begin();
  bool busy() const { return tasks_.running() > 0; }

  // Locks the items and keeps what they will become, or else cancels.
  WriteResult Prepare(const wire::Request& request, Leadership& leadership, Evaluator& evaluator);
  // Whether some of the items are locked, and only by transactions that this one may wait for.
  bool ShouldWait(const wire::Prepare& prepare) const;
  // Commits whatever ends the attempt, and says whether it was prepared. The gate must be open.
  bool Resolve(const wire::Resolve& resolve, Leadership& leadership);
  // Asks after the transactions that have held their locks for too long.
  void RecoverOverdue();

  // Reads what has been proposed, so the reply must wait until that is known to be committed.
  wire::Reply ReadVersions(const wire::Request& request, const Leadership& leadership);

 private:
  void ApplyPrepared(const wire::PreparedRecord::Change& change, const wire::Resolve& resolve,
                     Leadership& leadership, Edit& edit);
  Task<> Recover(wire::Transaction transaction);

  Host& host_;
  Replica& replica_;
  Gate& gate_;
  Writer& writer_;
  Locks& locks_;
  TaskScope tasks_;
};

}  // namespace roundel::node
