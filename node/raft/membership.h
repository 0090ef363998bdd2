#pragma once

#include <absl/status/status.h>

#include <span>
#include <vector>

#include "node/raft/storage.h"
#include "node/raft/types.h"

namespace roundel::raft {

bool IsMember(const Membership& membership, Address address);
bool IsVoter(const Membership& membership, ReplicaId replica);
// Whether more than half of the voters are among `replicas`.
bool IsMajority(const Membership& membership, std::span<const ReplicaId> replicas);

// Allows one step: add a learner, promote, demote or remove. Any majority before such a step
// overlaps any majority after it.
absl::Status CheckSingleStep(const Membership& from, const Membership& to);

// The membership as of the applied index, and each change since. A change is in force as soon as it
// is in the log, and is undone if its entry is.
class MembershipHistory {
 public:
  explicit MembershipHistory(MembershipAt applied) : history_{std::move(applied)} {}

  const MembershipAt& applied() const { return history_.front(); }
  const MembershipAt& latest() const { return history_.back(); }

  void Add(MembershipAt change) { history_.push_back(std::move(change)); }
  void TruncateFrom(LogIndex index);
  void MarkApplied(LogIndex index);

 private:
  std::vector<MembershipAt> history_;  // Never empty.
};

}  // namespace roundel::raft
