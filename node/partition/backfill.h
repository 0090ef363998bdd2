// Derives rows from the items that a partition already has, for a new global index or for expiry.
// Its steps take their place in the one order of the log, so none overtakes a newer write.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>

#include "node/partition/writer.h"

namespace roundel::node {

// How far one partition has got with one backfill. It is replicated, so any leader can go on.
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

// Takes the next step, or else says that none is left. The fence that called for the backfill must
// be applied, so that the store holds every item that was written without it. Call it once a tick:
// a step's size makes a node read about 2,500 items or 5 MB a second.
bool StepBackfill(Host& host, Replica& replica, Writer& writer, const cluster::Table& table,
                  const std::string& mark_key,
                  absl::FunctionRef<void(std::string_view key, const item::Item&, Edit&)> derive);

}  // namespace roundel::node
