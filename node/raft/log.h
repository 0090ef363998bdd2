#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "node/raft/membership.h"
#include "node/raft/storage.h"
#include "node/raft/types.h"

namespace roundel::raft {

// A replica's log, written or not: the term and size of every entry, but only the newest entries
// themselves. Always, compacted <= applied <= commit <= last.
class Log {
 public:
  Log(const Recovered& recovered, LogReader& reader);

  LogPosition compacted() const { return {slots_.front().term, compacted_}; }
  LogIndex applied() const { return applied_; }
  LogIndex commit() const { return commit_; }
  LogPosition last() const { return {slots_.back().term, last_}; }
  const Membership& membership() const { return memberships_.latest().membership; }
  bool membership_committed() const { return memberships_.latest().index <= commit_; }
  SnapshotInfo DescribeApplied() const;

  // The indexes that these take lie from the compaction point to the last entry.
  LogPosition PositionAt(LogIndex index) const { return {SlotAt(index).term, index}; }
  uint64_t Bytes(LogIndex after, LogIndex through) const;
  uint64_t retained_bytes() const { return slots_.back().end - slots_.front().end; }
  uint64_t uncommitted_bytes() const { return commit_ == last_ ? 0 : Bytes(commit_, last_); }
  // How far towards `limit` the entries behind `after` fit in `max_bytes`. One always does.
  LogIndex Reach(LogIndex after, LogIndex limit, uint64_t max_bytes) const;
  void Copy(LogIndex after, LogIndex through, std::vector<Entry>& out) const;

  // Whether this log agrees through `position` with the current leader's, which has that entry.
  bool Covers(LogPosition position) const;
  // Whether a log that has an entry at `position` lacks one of this log's entries through `kept`.
  bool Contradicts(LogPosition position, LogIndex kept) const;
  // The last entry with neither index nor term above `bound`'s, or else the compaction point.
  LogPosition LastWithin(LogPosition bound) const;

  void Append(Entry entry);
  void TruncateFrom(LogIndex index);
  // Does nothing if `index` is committed already.
  void CommitThrough(LogIndex index);
  void TakeCommitted(uint64_t max_bytes, std::vector<Entry>& out);
  void Compact(LogIndex index);
  void ReplaceWith(SnapshotInfo snapshot);
  // Frees the entries through `unwanted`, and more to get down to `max_bytes`, but none after
  // `written`.
  void Evict(LogIndex unwanted, LogIndex written, uint64_t max_bytes);

 private:
  struct Slot {
    Term term;
    uint64_t end = 0;  // The running total of sizes, with this entry's.
  };

  const Slot& SlotAt(LogIndex index) const;
  LogIndex last_uncached() const { return last_ - cache_.size(); }

  LogReader& reader_;
  LogIndex compacted_;
  LogIndex applied_;
  LogIndex commit_;
  LogIndex last_;
  std::deque<Slot> slots_;   // From compacted_ through last_.
  std::deque<Entry> cache_;  // Ends at last_.
  MembershipHistory memberships_;
};

}  // namespace roundel::raft
