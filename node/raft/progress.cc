#include "node/raft/progress.h"

#include <algorithm>
#include <utility>

namespace roundel::raft {

Progress::Progress(Member member, LogIndex last, const Options& options)
    : options_(&options), member_(member), window_start_(last), sent_(last) {}

void Progress::Tick() {
  ++silent_ticks_;
  if (snapshot_pause_ticks_ > 0) --snapshot_pause_ticks_;
  const bool waiting = mode_ == Mode::kProbing || match_ < sent_;
  if (waiting && ++unacknowledged_ticks_ >= options_->probe_ticks) {
    unacknowledged_ticks_ = 0;
    probe_due_ = true;
  }
}

void Progress::LinkDown() {
  reachable_ = false;
  if (mode_ == Mode::kStreaming) mode_ = Mode::kProbing;
}

void Progress::Heard() {
  if (!reachable_ && mode_ == Mode::kProbing) probe_due_ = true;
  reachable_ = true;
  silent_ticks_ = 0;
}

void Progress::Receive(const AppendAccepted& reply) {
  Heard();
  if (reply.match > match_) {
    match_ = reply.match;
    unacknowledged_ticks_ = 0;
  }
  window_start_ = std::max(window_start_, match_);
  if (mode_ != Mode::kSnapshot && match_ >= sent_) {
    mode_ = Mode::kStreaming;
    window_start_ = sent_ = match_;
    probe_due_ = false;
  }
}

void Progress::Receive(const AppendRejected& reply, const Log& log) {
  Heard();
  const bool current = mode_ == Mode::kProbing ? reply.previous == sent_ : reply.previous <= sent_;
  if (mode_ == Mode::kSnapshot || !current || reply.previous <= match_) return;

  if (reply.previous > log.compacted().index) {
    ProbeAt(log.LastWithin(reply.hint).index);
  } else if (snapshot_pause_ticks_ == 0) {
    mode_ = Mode::kSnapshot;
    sent_ = reply.previous;
    snapshot_due_ = true;
  }
}

void Progress::Receive(const HeartbeatReply& reply) {
  Heard();
  round_ = std::max(round_, reply.round);
}

void Progress::SnapshotEnded(std::optional<LogIndex> last) {
  if (mode_ != Mode::kSnapshot) return;
  snapshot_due_ = false;
  snapshot_pause_ticks_ = options_->snapshot_pause_ticks;
  // Only the follower can say that a snapshot is durable, and a failure may have been the reply's.
  ProbeAt(last.value_or(sent_));
}

void Progress::ProbeAt(LogIndex index) {
  mode_ = Mode::kProbing;
  sent_ = std::max(index, match_);
  probe_due_ = true;
  unacknowledged_ticks_ = 0;
}

std::optional<Append> Progress::NextAppend(const Log& log) {
  if (mode_ == Mode::kSnapshot) return std::nullopt;
  const LogIndex compacted = log.compacted().index;
  if (mode_ == Mode::kStreaming && window_start_ < compacted) ProbeAt(sent_);

  const LogIndex end = mode_ == Mode::kStreaming ? NextBatchEnd(log) : sent_;
  if (!std::exchange(probe_due_, false) && end == sent_) return std::nullopt;

  // Before the compaction point there is no term to probe with.
  Append append{.previous = log.PositionAt(std::max(sent_, compacted)), .commit = log.commit()};
  if (end > sent_) log.Copy(sent_, end, append.entries);
  sent_ = append.previous.index + append.entries.size();
  return append;
}

LogIndex Progress::NextBatchEnd(const Log& log) const {
  const LogIndex limit = std::min(log.last().index, window_start_ + options_->max_inflight_entries);
  if (limit <= sent_) return sent_;
  const LogIndex end = log.Reach(sent_, limit, options_->max_append_bytes);
  // A batch waits until all of it fits, or else a full window would be refilled in crumbs.
  if (log.Bytes(window_start_, end) <= options_->max_inflight_bytes) return end;
  return window_start_ == sent_ ? log.Reach(sent_, end, options_->max_inflight_bytes) : sent_;
}

bool Progress::TakeSnapshotRequest() { return std::exchange(snapshot_due_, false); }

}  // namespace roundel::raft
