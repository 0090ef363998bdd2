#pragma once

#include <map>
#include <string>
#include <vector>

#include "node/partition/backfill.h"

namespace roundel::node {

// What a partition's leader does for its tables' histories (docs/recovery.md): it seals them, keeps
// their time indexes whole, and trims them. All but Begin need a leader that may commit, and whose
// gate is open.
class HistoryKeeper {
 public:
  HistoryKeeper(Host& host, Replica& replica, Gate& gate, Writer& writer, const Locks& locks);

  void Begin();
  // Once a tick.
  void Step();
  // Whether a step once a second would do.
  bool idle() const { return unkempt_.empty(); }

  // Whether the store has every change up to `time` that the table will ever have in this
  // partition. If not, it takes a step towards that.
  bool Seal(const cluster::Table& table, Stamp time);
  // The same for a reader, who must not find half of a rewind.
  bool SealForReading(const cluster::Table& table, Stamp time);
  // Nothing if the store is fit to answer it. Otherwise it takes a step towards that, if any helps.
  std::optional<wire::Reply> RefusalToRead(const cluster::Table& table,
                                           const wire::ReadHistory& read);
  // These two need no leader.
  bool IsSealed(const cluster::Table& table, Stamp time) const;
  bool HasWholeIndex(const cluster::Table& table) const;

 private:
  struct Trimming {
    // All undo rows up to this have been deleted, or are proposed to be.
    Stamp done_through = 0;
    // The index row that is next on the way to a later horizon.
    std::string next;
  };

  // These say whether nothing is left to do.
  bool Tend(const cluster::Table& table, Pace& pace);
  bool RebuildIndex(const cluster::Table& table, Pace& pace);
  bool Trim(const cluster::Table& table, Pace& pace);

  Host& host_;
  Replica& replica_;
  Gate& gate_;
  Writer& writer_;
  const Locks& locks_;
  // The catalog whose tables may need work in `unkempt_`.
  uint64_t catalog_version_ = 0;
  std::vector<const cluster::Table*> unkempt_;
  // By history. It has only those whose index is whole.
  std::map<TableId, Trimming> trimmings_;
};

}  // namespace roundel::node
