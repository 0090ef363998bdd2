// The part of Raft that campaigns and votes.

#include <algorithm>
#include <utility>

#include "node/raft/membership.h"
#include "node/raft/raft.h"

namespace roundel::raft {

void Raft::TickElection() {
  if (timer_.elapsed() + 1 >= options_.min_election_ticks) leader_alive_ = false;
  if (timer_.Tick()) Campaign();
}

void Raft::Campaign() {
  if (!leader() && MayCampaign()) StartPreVote();
}

bool Raft::MayCampaign() const {
  if (!writes_.hard_state_synced() || writes_.waiting_ticks() >= options_.stall_ticks) return false;
  // Logs may disagree about who votes. If candidates need this replica's vote and it can give it to
  // none of them, it must run itself. It does not count its own vote, and hands over if it wins.
  return IsVoter(membership(), self_.replica) || (blocks_election_ && !membership().empty());
}

void Raft::StartPreVote() {
  role_ = Role::kPreCandidate;
  blocks_election_ = false;
  pre_votes_.clear();
  RequestVotes(Ballot::kPreVote);
  CountVote(self_.replica, {.pre_vote = true});
}

void Raft::StartElection(Ballot ballot) {
  EnterTerm({term().value + 1});
  role_ = Role::kCandidate;
  hard_state_.vote = self_.replica;
  // Votes are given for a term and a log. Neither may be lost in a crash once they are asked for.
  unsent_ballot_ = last_ballot_ = ballot;
}

void Raft::RequestVotes(Ballot ballot) {
  for (const Member& member : membership()) {
    if (member.voter && member.replica != self_.replica) {
      Send(member.address(), VoteRequest{ballot, log_.last()});
    }
  }
}

// A learner answers like a voter, since the candidate's log may hold its promotion.
void Raft::ConsiderCandidate(Address candidate, const VoteRequest& request) {
  if (request.last < log_.last()) {
    blocks_election_ = true;
  } else if (request.ballot == Ballot::kPreVote) {
    GrantPreVote(candidate, request.last);
  } else if (hard_state_.vote == ReplicaId{} || hard_state_.vote == candidate.replica) {
    StepDown();
    if (std::exchange(hard_state_.vote, candidate.replica) != candidate.replica) {
      writes_.HardStateChanged();
    }
    unsent_vote_ = candidate;
    timer_.Restart();
  }
}

void Raft::GrantPreVote(Address candidate, LogPosition last) {
  // On a slow disk, elections would otherwise begin faster than they can end.
  if (unsent_vote_) return;
  // Two that campaign at once would split the vote, so the worse placed gives way.
  const bool outranked = last > log_.last() || candidate.replica < self_.replica;
  if (role_ == Role::kPreCandidate && outranked) StepDown();
  Send(candidate, VoteGranted{.pre_vote = true});
}

void Raft::CountVote(ReplicaId voter, VoteGranted grant) {
  const auto wins_with_voter = [&](std::vector<ReplicaId>& tally) {
    if (std::ranges::find(tally, voter) == tally.end()) tally.push_back(voter);
    return IsMajority(membership(), tally);
  };
  if (grant.pre_vote) {
    if (role_ == Role::kPreCandidate && wins_with_voter(pre_votes_)) {
      StartElection(Ballot::kElection);
    }
  } else if (!votes_.empty() && wins_with_voter(votes_)) {
    // A slow vote still counts when the next pre-vote has begun.
    votes_.clear();
    role_ = Role::kLeader;
    leader_.emplace(self_, term(), log_, writes_, reads_, options_);
  }
}

void Raft::ReleaseVotes() {
  if (!writes_.hard_state_synced()) return;
  if (const auto candidate = std::exchange(unsent_vote_, std::nullopt)) {
    Send(*candidate, VoteGranted{});
    timer_.Restart();
  }
  if (const auto ballot = std::exchange(unsent_ballot_, std::nullopt)) {
    RequestVotes(*ballot);
    timer_.Extend();
    votes_ = {self_.replica};
    CountVote(self_.replica, {});
  }
}

}  // namespace roundel::raft
