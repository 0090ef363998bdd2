#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "node/raft/effects.h"
#include "node/raft/log.h"
#include "node/raft/types.h"

namespace roundel::raft {

// Follows a replica's changes to the disk: what is still to be written, and what is durable.
class Writes {
 public:
  // The log is durable through `last`.
  explicit Writes(LogIndex last) : written_(last), synced_(last) {}

  // How much of the log as it is now has been handed to the driver, and how much is durable.
  LogIndex written() const { return written_; }
  LogIndex synced() const { return synced_; }
  bool hard_state_synced() const { return hard_state_write_ <= synced_write_; }
  // How long writes have waited without any of them being synced.
  int64_t waiting_ticks() const { return waiting_ticks_; }

  void HardStateChanged() { hard_state_write_ = next_write_; }
  void LogTruncated(LogIndex from);
  // A snapshot through `last` replaces a log that is known to agree with it through `agreed`.
  void LogReplaced(LogIndex agreed, LogIndex last);

  // Puts all that has changed into one write.
  void Flush(const HardState& hard_state, const Log& log, Effects& effects);
  void Synced(WriteId write);
  void Tick();

 private:
  struct Pending {
    WriteId write;
    LogIndex last;
  };

  // Stops every write so far from vouching for the entries after `index`.
  void Disown(LogIndex index);

  LogIndex written_;
  LogIndex synced_;
  std::optional<LogIndex> truncate_from_;
  WriteId next_write_{1};
  WriteId synced_write_;
  WriteId hard_state_write_;
  WriteId snapshot_write_;
  std::deque<Pending> pending_;
  int64_t waiting_ticks_ = 0;
};

}  // namespace roundel::raft
