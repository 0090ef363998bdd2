#include "node/raft/follower.h"

#include <algorithm>
#include <utility>

namespace roundel::raft {

std::optional<AppendRejected> Follower::Receive(Append append) {
  const LogPosition previous = append.previous;
  if (!log_.Covers(previous)) {
    return AppendRejected{previous.index, log_.LastWithin({previous.term, previous.index - 1})};
  }
  for (Entry& entry : append.entries) {
    if (log_.Covers({entry.term, entry.index})) continue;
    if (entry.index <= log_.last().index) {
      log_.TruncateFrom(entry.index);
      writes_.LogTruncated(entry.index);
    }
    log_.Append(std::move(entry));
  }
  Matched(previous.index + append.entries.size());
  log_.CommitThrough(std::min(append.commit, matched_));
  return std::nullopt;
}

void Follower::Receive(const Heartbeat& heartbeat) {
  log_.CommitThrough(heartbeat.commit);
  replicated_ = heartbeat.replicated;
  if (!heartbeat_reply_ || heartbeat_reply_->round < heartbeat.round) {
    heartbeat_reply_ = HeartbeatReply{heartbeat.round};
  }
}

bool Follower::Receive(SnapshotInfo snapshot) {
  const LogPosition last = snapshot.last;
  const bool install = !log_.Covers(last);
  if (install) {
    writes_.LogReplaced(log_.commit(), last.index);
    log_.ReplaceWith(std::move(snapshot));
  }
  log_.CommitThrough(last.index);
  Matched(last.index);
  return install;
}

void Follower::Matched(LogIndex index) {
  matched_ = std::max({matched_, index, log_.commit()});
  owes_acknowledgement_ = true;
}

std::optional<AppendAccepted> Follower::TakeAcknowledgement() {
  // A replica that forgot this term in a crash could let an older leader undo what it acknowledged.
  if (!owes_acknowledgement_ || !writes_.hard_state_synced()) return std::nullopt;
  const LogIndex match = std::min(matched_, writes_.synced());
  owes_acknowledgement_ = match < matched_;
  if (owes_acknowledgement_ && match <= acknowledged_) return std::nullopt;
  acknowledged_ = match;
  return AppendAccepted{match};
}

std::optional<HeartbeatReply> Follower::TakeHeartbeatReply() {
  // This needs no sync: it says only that no later term had this replica's vote when it was sent.
  return std::exchange(heartbeat_reply_, std::nullopt);
}

}  // namespace roundel::raft
