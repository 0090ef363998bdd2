#pragma once

#include <cstdint>
#include <vector>

#include "node/raft/types.h"

namespace roundel::raft {

struct EntrySummary {
  Term term;
  uint64_t size = 0;  // SizeOf the entry, or near it.
};

struct MembershipAt {
  LogIndex index;
  Membership membership;
};

// What a replica's store holds when it starts. All of it must be durable.
//
// The founders of a group start with the same `membership` and nothing else. A replica that joins
// later starts with nothing at all.
struct Recovered {
  HardState hard_state;
  LogPosition compacted;                  // The last entry cut from the log.
  std::vector<EntrySummary> entries;      // All of those after `compacted`.
  std::vector<MembershipAt> memberships;  // Those among `entries`, in order.
  LogIndex applied;                       // From compacted.index to the last entry.
  Membership membership;                  // As of `applied`.
};

// Reads back entries that have left memory. Called only from within Raft::TakeEffects.
class LogReader {
 public:
  virtual ~LogReader() = default;

  // Adds the entries from `first` through `last` to `out`. They are in the store, and the range
  // already fits the budget of bytes. A store that cannot read them must stop the process.
  virtual void Read(LogIndex first, LogIndex last, std::vector<Entry>& out) = 0;
};

}  // namespace roundel::raft
