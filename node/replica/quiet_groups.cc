// The part of Replica that stops an idle group's timers, and starts them again. vouchers.h says how
// its followers then know that their leader lives.

#include <algorithm>
#include <utility>

#include "cluster/catalog.h"
#include "cluster/level.h"
#include "node/replica/replica.h"

namespace roundel::node {

bool Replica::IsIdle() {
  const raft::LogIndex last = raft_.last_index();
  if (leadership() == nullptr || !leadership_->idle() || leadership_->handing_over() || busy() ||
      raft_.applied() != last || id() == cluster::kCatalogGroup ||
      catalog_->level() < cluster::kSplitLevel) {
    return false;
  }
  size_t live = 1;
  for (const raft::FollowerStatus& follower : raft_.Followers()) {
    if (!follower.live) continue;
    if (follower.match != last || follower.member.replica == preferred_) return false;
    live += follower.member.voter ? 1 : 0;
  }
  return 2 * live > raft_.membership().size();
}

void Replica::TickQuietly() {
  if (raft_.role() == raft::Role::kLeader) {
    const bool all_answer = std::ranges::all_of(raft_.Followers(), &raft::FollowerStatus::live);
    if (vouched_commit_ != raft_.commit() || !all_answer) SendVouchers();
  } else if (const raft::LogIndex last = raft_.last_index();
             std::exchange(last_at_tick_, last) == last && raft_.commit() < last) {
    RouseLeader();
  }
}

void Replica::SendVouchers() {
  vouching_ = vouched_ = true;
  vouched_commit_ = raft_.commit();
  raft_.HeartbeatNow();
  Wake();
}

// Once Raft has had the message.
void Replica::NoteReceived(const wire::RaftMessage& message) {
  const std::optional<raft::Member> leader = raft_.leader();
  if (raft_.role() == raft::Role::kLeader) {
    if (message.kind() == wire::RaftMessage::PRE_VOTE_REQUEST) OnAskedAfter();
    if (quiet_ && !IsIdle()) Rouse();
    return;
  }
  const bool from_leader = leader && leader->replica.value == message.from_replica() &&
                           message.term() == raft_.term().value;
  if (from_leader) leader_silent_ticks_ = 0;
  if (from_leader && message.has_voucher() &&
      host_.vouchers().Accept(leader->node, message.voucher())) {
    quiet_ = just_vouched_for_ = true;
    voucher_ = {message.voucher().loop()};
    voucher_term_ = raft_.term();
  } else if (!leader || raft_.term() != voucher_term_) {
    Rouse();
  }
}

// A follower lacks a voucher, or has yet to hear of a commit.
void Replica::OnAskedAfter() {
  vouched_commit_ = {};
  if (quiet_) SendVouchers();
}

void Replica::Rouse() {
  if (!std::exchange(quiet_, false)) return;
  voucher_ = {};
  host_.ResumeTicks(id());
}

// It may only be quiet, and this follower may have missed its last heartbeat.
void Replica::RouseLeader() {
  leader_silent_ticks_ = Vouchers::kPatienceTicks - 2;
  const std::optional<raft::Member> leader = raft_.leader();
  if (!leader || leader->replica == raft_.self().replica ||
      host_.catalog().level() < cluster::kSplitLevel) {
    return;
  }
  wire::RaftMessage message;
  message.set_kind(wire::RaftMessage::ROUSE);
  message.set_partition(id().value);
  host_.Send(leader->node, std::move(message));
}

void Replica::DoubtLeader(int silent_ticks) {
  if (stopped() || voucher_ == Vouchers::Giver{}) return;
  Rouse();
  for (int tick = 0; tick < silent_ticks; ++tick) raft_.Tick();
  RouseLeader();
}

}  // namespace roundel::node
