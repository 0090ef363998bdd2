// Fills a new global index from the items that a partition already has. The entries go through the
// outbox, in the one order of the log, so none overtakes a newer write to its item.
#pragma once

#include <optional>
#include <string>

#include "node/partition/outbox.h"

namespace roundel::node {

// How far one partition has got with one index. It is replicated, so any leader can go on.
struct BackfillMark {
  static BackfillMark FromRow(const std::optional<std::string>& row);
  std::string ToRow() const;
  // From 0 to 1, by the share of the partition's tokens that has been passed.
  double Fraction(const wire::Partition& partition) const;

  // The log index of the last step, once that has been taken.
  raft::LogIndex finished_at;
  // The first item not yet read.
  std::string next_key;
};

// Takes the next step, if one is left. The fence that brought the index must be applied, so that
// the store holds every item that was written without it. Call it once a tick: a step's size makes
// a node read about 2,500 items or 5 MB a second.
void StepBackfill(Host& host, Replica& replica, Outbox& outbox, const cluster::Table& table,
                  const cluster::Index& index);

}  // namespace roundel::node
