#pragma once

#include <cstdint>
#include <optional>

#include "node/raft/log.h"
#include "node/raft/messages.h"
#include "node/raft/options.h"
#include "node/raft/types.h"

namespace roundel::raft {

// A leader's view of one follower, which decides what to send it.
//
// Entries are sent again only after a rejection. When acknowledgements stop, the leader sends an
// empty Append behind the others: a follower that is merely slow accepts it, and one that has
// missed something rejects it. Heartbeats overtake entries, so they are no evidence either way.
class Progress {
 public:
  // Presumes that the follower has the log through `last`.
  Progress(Member member, LogIndex last, const Options& options);

  const Member& member() const { return member_; }
  LogIndex match() const { return match_; }
  ReadTicket round() const { return round_; }
  int64_t silent_ticks() const { return silent_ticks_; }
  bool live() const { return reachable_ && silent_ticks_ < options_->min_election_ticks; }
  bool receiving_snapshot() const { return mode_ == Mode::kSnapshot; }

  void set_voter(bool voter) { member_.voter = voter; }
  void Tick();
  void LinkDown();
  void Receive(const AppendAccepted& reply);
  void Receive(const AppendRejected& reply, const Log& log);
  void Receive(const HeartbeatReply& reply);
  // `last` is the snapshot's last index, if it was delivered.
  void SnapshotEnded(std::optional<LogIndex> last);

  // To be called until it gives nothing.
  std::optional<Append> NextAppend(const Log& log);
  // True once for each snapshot that is needed.
  bool TakeSnapshotRequest();

 private:
  enum class Mode : uint8_t {
    kStreaming,  // Entries go out as far as the window allows.
    kProbing,    // Only probes go out, until the follower is known to have the log through sent_.
    kSnapshot,   // Nothing goes out until the driver reports.
  };

  void Heard();
  void ProbeAt(LogIndex index);
  // The last entry that flow control lets into the next Append, or sent_ if there is none.
  LogIndex NextBatchEnd(const Log& log) const;

  const Options* options_;
  Member member_;
  Mode mode_ = Mode::kStreaming;
  LogIndex match_;
  LogIndex window_start_;  // While streaming, the entries after it through sent_ are in flight.
  LogIndex sent_;
  ReadTicket round_;  // The newest that the follower has answered.
  bool reachable_ = false;
  bool probe_due_ = false;
  bool snapshot_due_ = false;
  int64_t silent_ticks_ = 0;
  int unacknowledged_ticks_ = 0;
  int snapshot_pause_ticks_ = 0;
};

}  // namespace roundel::raft
