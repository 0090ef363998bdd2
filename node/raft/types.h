#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/id.h"

namespace roundel::raft {

using Term = Id<struct TermTag>;
using LogIndex = Id<struct LogIndexTag>;
// Never zero, and never reused within a group: a rebuilt replica is a new one.
using ReplicaId = Id<struct ReplicaTag>;
// Numbers the writes of one Raft object, from 1.
using WriteId = Id<struct WriteTag>;
// Numbers the rounds in which one Raft object confirms that it leads, from 1.
using ReadTicket = Id<struct ReadTicketTag>;

constexpr LogIndex operator+(LogIndex index, uint64_t count) { return {index.value + count}; }
constexpr LogIndex operator-(LogIndex index, uint64_t count) { return {index.value - count}; }
constexpr uint64_t operator-(LogIndex later, LogIndex earlier) {
  return later.value - earlier.value;
}
constexpr LogIndex& operator++(LogIndex& index) { return index = index + 1; }

// Names an entry. Of two logs, the one whose last position is greater is more up to date.
struct LogPosition {
  Term term;
  LogIndex index;

  auto operator<=>(const LogPosition&) const = default;
};

// Both halves identify a replica: the same replica id on another node is another replica.
struct Address {
  ReplicaId replica;
  NodeId node;

  bool operator==(const Address&) const = default;
};

struct Member {
  ReplicaId replica;
  NodeId node;
  bool voter = true;  // A learner gets the log, but is part of no majority.

  Address address() const { return {replica, node}; }
  bool operator==(const Member&) const = default;
};

using Membership = std::vector<Member>;

// What a new leader appends, so as to commit an entry of its own term.
struct NoOp {};
using Command = std::shared_ptr<const std::string>;  // Never null.

struct Entry {
  Term term;
  LogIndex index;
  std::variant<NoOp, Command, Membership> payload;
};

// What an entry counts for in every budget of bytes.
inline uint64_t SizeOf(const Entry& entry) {
  constexpr uint64_t kOverhead = 16;
  const auto* command = std::get_if<Command>(&entry.payload);
  return kOverhead + (command != nullptr ? (*command)->size() : 0);
}

struct HardState {
  Term term;
  ReplicaId vote;  // Zero if none was cast in this term.

  bool operator==(const HardState&) const = default;
};

// Describes applied state: the last entry in it, and the membership as of that entry.
struct SnapshotInfo {
  LogPosition last;
  Membership membership;
};

enum class Role : uint8_t { kFollower, kPreCandidate, kCandidate, kLeader };

// What a replica can find out only if some disk of its group has lost what was synced.
enum class Fault : uint8_t {
  kNone,
  kForgot,    // This replica lacks entries that it has acknowledged.
  kDiverged,  // The leader lacks entries that this replica must keep.
};

// What a leader knows of another member.
struct FollowerStatus {
  Member member;
  LogIndex match;     // It has synced the leader's log through here.
  bool live = false;  // It has answered lately, and its link has not broken since.
  bool needs_snapshot = false;
};

}  // namespace roundel::raft
