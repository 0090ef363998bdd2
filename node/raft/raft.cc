#include "node/raft/raft.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"
#include "base/overloaded.h"
#include "node/raft/membership.h"

namespace roundel::raft {
namespace {

bool IsRequest(const Message::Body& body) {
  return std::holds_alternative<Append>(body) || std::holds_alternative<Heartbeat>(body) ||
         std::holds_alternative<VoteRequest>(body) || std::holds_alternative<TimeoutNow>(body);
}

// Keeps the vectors' memory, so that a turn need not allocate.
void Clear(Effects& effects) {
  effects.hard_state.reset();
  effects.truncate_from.reset();
  effects.append.clear();
  effects.write.reset();
  effects.apply.clear();
  effects.messages.clear();
  effects.reads.reset();
  effects.need_snapshot.clear();
}

}  // namespace

Raft::Raft(Address self, const Recovered& recovered, LogReader& reader, uint64_t seed,
           const Options& options)
    : self_(self),
      options_(options),
      hard_state_(recovered.hard_state),
      log_(recovered, reader),
      writes_(log_.last().index),
      timer_(options_, seed) {
  CHECK(self.replica != ReplicaId{}, "a replica id must not be zero");
  CHECK(term() >= log_.last().term, "the log is of a later term than the hard state");
  // A sole voter has nobody to wait for, but it too must win a new term.
  if (IsMajority(membership(), std::array{self.replica})) Campaign();
}

void Raft::Tick() {
  writes_.Tick();
  if (!leader_) {
    TickElection();
    return;
  }
  leader_->Tick();
  if (leader_->finished()) StepDown();
}

void Raft::Step(Message message) {
  if (fault_ != Fault::kNone || !Admit(message)) return;
  fault_ = FaultShownBy(message);
  if (fault_ != Fault::kNone) return;
  if (message.term > term()) EnterTerm(message.term);
  Dispatch(std::move(message));
}

bool Raft::Admit(const Message& message) {
  if (message.to != self_ || message.from.replica == self_.replica) return false;
  // A request may come from a member that this log does not list yet. A reply would be counted.
  const bool request = IsRequest(message.body);
  if (!request && !IsMember(membership(), message.from)) return false;
  if (message.term < term()) {
    if (request) Send(message.from, StaleTerm{});
    return false;
  }
  // While there is a leader, a replica that was cut off or removed cannot even raise the term.
  const auto* vote = std::get_if<VoteRequest>(&message.body);
  return vote == nullptr || vote->ballot == Ballot::kTransfer || !leader();
}

// None of this can happen while every disk keeps what it has synced.
Fault Raft::FaultShownBy(const Message& message) const {
  const auto* heartbeat = std::get_if<Heartbeat>(&message.body);
  const auto* append = std::get_if<Append>(&message.body);
  if (heartbeat == nullptr && append == nullptr) return Fault::kNone;
  if (IsSecondLeader(message.from, message.term)) return Fault::kDiverged;
  if (heartbeat != nullptr) return heartbeat->commit > last_index() ? Fault::kForgot : Fault::kNone;

  const LogIndex kept = keeps_every_entry_ ? last_index() : commit();
  const auto contradicts = [&](const Entry& entry) {
    return log_.Contradicts({entry.term, entry.index}, kept);
  };
  const bool diverged =
      log_.Contradicts(append->previous, kept) || std::ranges::any_of(append->entries, contradicts);
  return diverged ? Fault::kDiverged : Fault::kNone;
}

bool Raft::IsSecondLeader(Address leader, Term term) const {
  return term == this->term() && (leader_ || (follower_ && follower_->leader() != leader));
}

void Raft::Dispatch(Message message) {
  const Address from = message.from;
  std::visit(Overloaded{
                 [&](Append& append) {
                   const auto rejection = Follow(from).Receive(std::move(append));
                   if (rejection) Send(from, *rejection);
                 },
                 [&](Heartbeat& heartbeat) { Follow(from).Receive(heartbeat); },
                 [&](TimeoutNow&) {
                   if (MayCampaign()) StartElection(Ballot::kTransfer);
                 },
                 [&](VoteRequest& request) { ConsiderCandidate(from, request); },
                 [&](VoteGranted& grant) { CountVote(from.replica, grant); },
                 [](StaleTerm&) {},
                 [&](auto& reply) {
                   if (leader_) leader_->Receive(from.replica, reply);
                 },
             },
             message.body);
}

void Raft::Send(Address to, Message::Body body) {
  outbox_.push_back({self_, to, term(), std::move(body)});
}

void Raft::EnterTerm(Term term) {
  StepDown();
  hard_state_ = {.term = term};
  writes_.HardStateChanged();
  follower_.reset();
  leader_alive_ = false;
  unsent_vote_.reset();
}

void Raft::StepDown() {
  if (leader_) {
    // An unfit leader has the longest log, and would win again if it ran.
    if (leader_->resigning()) {
      timer_.StandBack();
    } else {
      timer_.Restart();
    }
    reads_.Abandon();
    leader_.reset();
  }
  role_ = Role::kFollower;
  votes_.clear();
  unsent_ballot_.reset();
}

Follower& Raft::Follow(Address leader) {
  StepDown();
  timer_.Restart();
  leader_alive_ = true;
  blocks_election_ = false;
  return follower_ ? *follower_ : follower_.emplace(leader, log_, writes_);
}

void Raft::PeerDown(NodeId node) {
  if (leader_) {
    leader_->PeerDown(node);
  } else if (follower_ && leader_alive_ && follower_->leader().node == node) {
    leader_alive_ = false;
    timer_.Hurry();
  }
}

std::optional<LogIndex> Raft::Propose(Command command) {
  return leader_ ? leader_->Propose(std::move(command)) : std::nullopt;
}

absl::StatusOr<LogIndex> Raft::ProposeMembership(Membership next) {
  if (!leader_) return absl::UnavailableError("not the leader");
  return leader_->ProposeMembership(std::move(next));
}

std::optional<ReadTicket> Raft::RequestRead() {
  if (!leader_) return std::nullopt;
  return reads_.Request();
}

bool Raft::TransferLeadership(std::optional<ReplicaId> target) {
  return leader_ && leader_->TransferLeadership(target);
}

Effects& Raft::TakeEffects() {
  Clear(effects_);
  log_.Evict(replicated(), writes_.written(), options_.max_cache_bytes);
  ReleaseVotes();
  if (follower_) {
    if (const auto reply = follower_->TakeHeartbeatReply()) Send(follower_->leader(), *reply);
    if (const auto reply = follower_->TakeAcknowledgement()) Send(follower_->leader(), *reply);
  }
  effects_.messages.swap(outbox_);
  if (leader_) {
    leader_->Flush(effects_);
    if (leader_->finished()) StepDown();
  }
  writes_.Flush(hard_state_, log_, effects_);
  log_.TakeCommitted(options_.max_apply_bytes, effects_.apply);
  effects_.more_to_apply = applied() < commit();
  return effects_;
}

void Raft::SnapshotSent(ReplicaId follower, LogIndex index) {
  if (leader_) leader_->SnapshotEnded(follower, index);
}

void Raft::SnapshotFailed(ReplicaId follower) {
  if (leader_) leader_->SnapshotEnded(follower, std::nullopt);
}

bool Raft::AcceptSnapshot(Address from, Term term, SnapshotInfo snapshot) {
  if (term < this->term()) {
    Send(from, StaleTerm{});
    return false;
  }
  // A snapshot does not show which entries went into it.
  const bool may_lose_entries =
      keeps_every_entry_ && last_index().value > 0 && !log_.Covers(snapshot.last);
  if (may_lose_entries || IsSecondLeader(from, term) || log_.Contradicts(snapshot.last, commit())) {
    fault_ = Fault::kDiverged;
  }
  if (fault_ != Fault::kNone) return false;
  if (term > this->term()) EnterTerm(term);
  return Follow(from).Receive(std::move(snapshot));
}

std::optional<Member> Raft::leader() const {
  if (leader_) return Member{self_.replica, self_.node};
  if (!follower_ || !leader_alive_) return std::nullopt;
  return Member{follower_->leader().replica, follower_->leader().node};
}

std::vector<FollowerStatus> Raft::Followers() const {
  return leader_ ? leader_->Followers() : std::vector<FollowerStatus>{};
}

LogIndex Raft::replicated() const {
  if (leader_) return std::min(applied(), leader_->replicated());
  return follower_ ? std::min(applied(), follower_->replicated()) : LogIndex{};
}

}  // namespace roundel::raft
