#include "node/raft/membership.h"

#include <algorithm>

#include "base/status.h"

namespace roundel::raft {
namespace {

const Member* FindMember(const Membership& membership, ReplicaId replica) {
  const auto found = std::ranges::find(membership, replica, &Member::replica);
  return found == membership.end() ? nullptr : &*found;
}

}  // namespace

bool IsMember(const Membership& membership, Address address) {
  const Member* member = FindMember(membership, address.replica);
  return member != nullptr && member->node == address.node;
}

bool IsVoter(const Membership& membership, ReplicaId replica) {
  const Member* member = FindMember(membership, replica);
  return member != nullptr && member->voter;
}

bool IsMajority(const Membership& membership, std::span<const ReplicaId> replicas) {
  int margin = 0;
  for (const Member& member : membership) {
    if (!member.voter) continue;
    margin += std::ranges::find(replicas, member.replica) != replicas.end() ? 1 : -1;
  }
  return margin > 0;
}

absl::Status CheckSingleStep(const Membership& from, const Membership& to) {
  int changes = 0;
  for (const Member& member : to) {
    const ReplicaId replica = member.replica;
    const Member* before = FindMember(from, replica);
    if (replica == ReplicaId{}) return Invalid("a replica id must not be zero");
    if (FindMember(to, replica) != &member) return Invalid("replica {} is listed twice", replica);
    if (before == nullptr && member.voter) {
      return Invalid("replica {} must join as a learner", replica);
    }
    if (before != nullptr && before->node != member.node) {
      return Invalid("replica {} cannot move to another node", replica);
    }
    if (before == nullptr || *before != member) ++changes;
  }
  for (const Member& member : from) {
    if (FindMember(to, member.replica) == nullptr) ++changes;
  }
  if (changes != 1) return Invalid("exactly one member must change, not {}", changes);
  if (std::ranges::none_of(to, &Member::voter)) return Invalid("a group needs a voter");
  return absl::OkStatus();
}

void MembershipHistory::TruncateFrom(LogIndex index) {
  while (history_.back().index >= index) history_.pop_back();
}

void MembershipHistory::MarkApplied(LogIndex index) {
  while (history_.size() > 1 && history_[1].index <= index) history_.erase(history_.begin());
}

}  // namespace roundel::raft
