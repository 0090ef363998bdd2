// Derives rows from the items that a partition already has, for a new global index, expiry, a
// backup or a restore. Its steps take their place in the one order of the log, so none overtakes a
// newer write.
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

// How much more a partition may read in this tick. It is less while the host's pacer holds back.
struct Pace {
  // Its share of about 2,500 items or 5 MB a second, for all the partitions that its node leads.
  static Pace OfBackfill(Host& host);
  // The same of 40,000 items or 20 MB, for backups and restores.
  static Pace OfCopy(Host& host);
  // The same, but held back less, for work that writes wait for or that must keep up with them.
  static Pace OfHistory(Host& host);

  bool spent() const { return items <= 0 || bytes <= 0; }
  void Spend(size_t item_bytes) {
    --items;
    bytes -= static_cast<int64_t>(item_bytes);
  }

  int64_t items = 0;
  int64_t bytes = 0;
};

// Adds a step from a position to the edit. Gives the position of the next, or nothing at the end.
using Advance = absl::FunctionRef<std::optional<std::string>(const std::string& from, Edit&)>;

// Takes the next step of whatever keeps its BackfillMark under that key, or else says that none is
// left.
bool StepMark(Leadership& leadership, Writer& writer, const std::string& mark_key, Advance advance);

using Derive = absl::FunctionRef<void(std::string_view key, const StoredItem&, Edit&)>;

// Takes the next step through the items of `source`, or else says that none is left. The fence that
// called for the backfill must be applied, so that the store holds every item that was written
// without it.
bool StepBackfill(Host& host, Replica& replica, Writer& writer, TableId source,
                  const std::string& mark_key, Pace& pace, Derive derive);

}  // namespace roundel::node
