#include "node/raft/leader.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/check.h"
#include "node/raft/membership.h"

namespace roundel::raft {

Leader::Leader(Address self, Term term, Log& log, const Writes& writes, ReadRounds& reads,
               const Options& options)
    : self_(self),
      term_(term),
      first_index_(log.last().index + 1),
      log_(log),
      writes_(writes),
      reads_(reads),
      options_(options) {
  AppendEntry(NoOp{});
  TrackMembers();
}

Progress* Leader::Find(ReplicaId replica) {
  for (Progress& follower : followers_) {
    if (follower.member().replica == replica) return &follower;
  }
  return nullptr;
}

template <typename Value, typename Projection>
Value Leader::MajorityValue(Value own, Projection of_follower) const {
  absl::InlinedVector<Value, 8> values;
  if (voter_) values.push_back(own);
  for (const Progress& follower : followers_) {
    if (follower.member().voter) values.push_back(std::invoke(of_follower, follower));
  }
  std::ranges::sort(values, std::greater());
  return values[values.size() / 2];
}

LogIndex Leader::replicated() const {
  LogIndex lowest = writes_.synced();
  for (const Progress& follower : followers_) lowest = std::min(lowest, follower.match());
  return lowest;
}

std::vector<FollowerStatus> Leader::Followers() const {
  std::vector<FollowerStatus> statuses;
  statuses.reserve(followers_.size());
  for (const Progress& follower : followers_) {
    statuses.push_back(
        {follower.member(), follower.match(), follower.live(), follower.receiving_snapshot()});
  }
  return statuses;
}

// Proposals.

std::optional<LogIndex> Leader::Propose(Command command) {
  if (transferring()) return std::nullopt;
  return AppendEntry(std::move(command));
}

absl::StatusOr<LogIndex> Leader::ProposeMembership(Membership next) {
  if (transferring()) return absl::UnavailableError("the leader is handing over");
  // Until then, an earlier leader's change that this log lacks could still win an election, and
  // its majorities need not overlap those of `next`.
  if (!established()) return absl::UnavailableError("the leader has yet to commit in its term");
  if (!log_.membership_committed()) {
    return absl::UnavailableError("the previous change is not committed");
  }
  if (absl::Status status = CheckSingleStep(log_.membership(), next); !status.ok()) return status;
  const LogIndex index = AppendEntry(std::move(next));
  TrackMembers();
  return index;
}

LogIndex Leader::AppendEntry(decltype(Entry::payload) payload) {
  const LogIndex index = log_.last().index + 1;
  log_.Append({term_, index, std::move(payload)});
  return index;
}

void Leader::TrackMembers() {
  const Membership& membership = log_.membership();
  voter_ = IsVoter(membership, self_.replica);
  std::erase_if(followers_, [&](const Progress& follower) {
    return !IsMember(membership, follower.member().address());
  });
  for (const Member& member : membership) {
    if (Progress* follower = Find(member.replica)) {
      follower->set_voter(member.voter);
    } else if (member.replica != self_.replica) {
      // It is sent the entry just appended, and rejects that if it needs more.
      followers_.emplace_back(member, log_.last().index - 1, options_);
    }
  }
}

// News of followers.

void Leader::Receive(ReplicaId from, const AppendAccepted& reply) {
  // It has committed entries that this log lacks, so it holds no copy of this log.
  if (reply.match > log_.last().index) return;
  Progress& follower = *Find(from);
  // A voter that commits are waiting for may have a long way to come. That is no stall.
  if (follower.member().voter && follower.match() <= log_.commit() &&
      follower.match() < reply.match) {
    ticks_without_commit_ = 0;
  }
  follower.Receive(reply);
}

void Leader::Receive(ReplicaId from, const AppendRejected& reply) {
  Find(from)->Receive(reply, log_);
}

void Leader::Receive(ReplicaId from, const HeartbeatReply& reply) { Find(from)->Receive(reply); }

void Leader::PeerDown(NodeId node) {
  for (Progress& follower : followers_) {
    if (follower.member().node == node) follower.LinkDown();
  }
}

void Leader::SnapshotEnded(ReplicaId follower, std::optional<LogIndex> last) {
  if (Progress* progress = Find(follower)) progress->SnapshotEnded(last);
}

// Giving way.

void Leader::Tick() {
  ++ticks_since_heartbeat_;
  for (Progress& follower : followers_) follower.Tick();
  if (transfer_ && ++transfer_->ticks >= options_.min_election_ticks) {
    transfer_.reset();
    finished_ = resigning_;
  }
  if (!HearsMajority()) finished_ = true;
  WatchForStall();
}

bool Leader::HearsMajority() const {
  return MajorityValue(true, [&](const Progress& follower) {
    return follower.silent_ticks() < options_.max_election_ticks;
  });
}

void Leader::WatchForStall() {
  // A snapshot takes as long as it takes, and another leader would have to begin it again.
  const bool sending_snapshot = std::ranges::any_of(followers_, [](const Progress& follower) {
    return follower.member().voter && follower.receiving_snapshot();
  });
  if (log_.commit() < log_.last().index && !sending_snapshot) ++ticks_without_commit_;
  if (ticks_without_commit_ >= options_.stall_ticks ||
      writes_.waiting_ticks() >= options_.stall_ticks) {
    Resign();
  }
}

void Leader::Resign() {
  if (std::exchange(resigning_, true)) return;
  if (!TransferLeadership(std::nullopt)) finished_ = true;
}

bool Leader::TransferLeadership(std::optional<ReplicaId> target) {
  const Progress* best = nullptr;
  for (const Progress& follower : followers_) {
    const bool eligible = target ? follower.member().replica == *target : follower.live();
    if (eligible && follower.member().voter &&
        (best == nullptr || follower.match() > best->match())) {
      best = &follower;
    }
  }
  if (best == nullptr) return false;
  // Asking again must not put off the moment when proposals are taken once more.
  transfer_ = Transfer{best->member().replica, transfer_ ? transfer_->ticks : 0};
  return true;
}

// The end of a turn.

void Leader::Flush(Effects& effects) {
  AdvanceCommit();
  if (!voter_ && established() && log_.membership_committed()) Resign();
  for (Progress& follower : followers_) {
    while (std::optional<Append> append = follower.NextAppend(log_)) {
      Send(follower, *std::move(append), effects);
    }
    if (follower.TakeSnapshotRequest()) effects.need_snapshot.push_back(follower.member());
  }
  SendHeartbeats(effects);
  ConfirmReads(effects);
  if (transfer_ && !transfer_->told) {
    const Progress& target = *Find(transfer_->target);
    transfer_->told = target.match() == log_.last().index;
    if (transfer_->told) Send(target, TimeoutNow{}, effects);
  }
}

void Leader::AdvanceCommit() {
  if (log_.commit() == log_.last().index) return;
  const LogIndex index = MajorityValue(writes_.synced(), &Progress::match);
  // An earlier term's entry can be overwritten even when a majority has it. It is safe only
  // beneath an entry of this term.
  if (index < first_index_ || index <= log_.commit()) return;
  log_.CommitThrough(index);
  ticks_without_commit_ = 0;
}

void Leader::SendHeartbeats(Effects& effects) {
  const bool for_reads = reads_.Begin();
  const bool periodic = ticks_since_heartbeat_ >= options_.heartbeat_ticks;
  if (!periodic && !for_reads) return;
  if (periodic) {
    ticks_since_heartbeat_ = 0;
    if (transfer_) transfer_->told = false;  // In case it was lost.
  }
  const LogIndex everywhere = replicated();
  for (const Progress& follower : followers_) {
    if (!periodic && !follower.member().voter) continue;
    // Beyond its match, the follower may hold other entries than those that were committed.
    const LogIndex commit = std::min(log_.commit(), follower.match());
    Send(follower, Heartbeat{commit, everywhere, reads_.current()}, effects);
  }
}

void Leader::ConfirmReads(Effects& effects) {
  // Until it is established, the leader's commit index may be behind its predecessor's.
  if (!reads_.unconfirmed() || !established()) return;
  const ReadTicket round = MajorityValue(reads_.current(), &Progress::round);
  if (reads_.Confirm(round)) effects.reads = ConfirmedReads{round, log_.commit()};
}

void Leader::Send(const Progress& follower, Message::Body body, Effects& effects) const {
  effects.messages.push_back({self_, follower.member().address(), term_, std::move(body)});
}

}  // namespace roundel::raft
