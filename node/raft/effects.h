#pragma once

#include <optional>
#include <vector>

#include "node/raft/messages.h"
#include "node/raft/types.h"

namespace roundel::raft {

// Reads whose tickets are at most `through` may be served once `index` is applied.
struct ConfirmedReads {
  ReadTicket through;
  LogIndex index;
};

// The work of one turn. The driver writes it to one ordered store, in the order of the fields or
// atomically, before it takes the next. What is written must be readable at once, and a crash must
// leave a prefix of all writes that includes everything synced.
struct Effects {
  std::optional<HardState> hard_state;
  std::optional<LogIndex> truncate_from;  // Delete this entry and all after it.
  std::vector<Entry> append;
  // Set if any of the above is, or a snapshot was accepted. Sync, then pass it to Raft::Synced.
  std::optional<WriteId> write;

  // Committed entries, in order. They count as applied from now on, and need no sync.
  std::vector<Entry> apply;
  bool more_to_apply = false;  // Take effects again soon, even if nothing happens.

  std::vector<Message> messages;  // None of them needs to wait for a write.
  std::optional<ConfirmedReads> reads;
  // Send each a snapshot, then call Raft::SnapshotSent or Raft::SnapshotFailed.
  std::vector<Member> need_snapshot;
};

}  // namespace roundel::raft
