#pragma once

#include "base/task.h"
#include "node/partition/locks.h"
#include "node/partition/outbox.h"
#include "node/partition/split_rows.h"
#include "node/replica/replica.h"

namespace roundel::node {

// A leader's part in a split that the catalog has planned (docs/splits.md). The parent's leader
// chooses the token, counts the rows above it, lets its locks and its outbox drain, and proposes
// one entry. The child's leader then tells the catalog.
//
// All before that entry is in this leader's memory, so the next leader simply begins again. If the
// leader gives up, it enters the plan's epoch in the log, so that no later one acts on that plan.
class Splitter {
 public:
  Splitter(Host& host, Replica& replica, Locks& locks, Outbox& outbox, Statistics& statistics)
      : host_(host), replica_(replica), locks_(locks), outbox_(outbox), statistics_(statistics) {}

  // For the partition, as its leadership begins and ends.
  void Begin(Leadership& leadership);
  void End() { ++ended_; }
  // Every tick, while the replica may commit.
  void Step(Leadership& leadership);

  bool idle() const;
  bool busy() const { return tasks_.running() > 0; }

 private:
  Task<> Split(wire::Partition plan);
  Task<Token> ChooseToken(wire::Split::By by);
  // The rows from `first` on, as of all that is proposed. Statistics follows them from then on.
  Task<RowCounts> CountRows(Token first);
  Task<> Take(Census& census);
  Task<bool> Drain(Duration patience);
  bool AllMembersAreReady() const;
  void Propose(const wire::Partition& plan, Token first, RowCounts upper);
  Task<> Report(wire::CatalogChange::EndSplit end);

  // Whether the leadership in which the task began goes on, and may commit.
  bool leads() const;

  Host& host_;
  Replica& replica_;
  Locks& locks_;
  Outbox& outbox_;
  Statistics& statistics_;
  // Counts leaderships, so that the task knows when its own has ended.
  uint64_t ended_ = 0;
  uint64_t task_began_after_ = 0;
  TaskScope tasks_;
};

}  // namespace roundel::node
