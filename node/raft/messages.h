#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "node/raft/types.h"

namespace roundel::raft {

// Any message may be lost, repeated or reordered. Nothing is sent twice as long as the Appends to
// one replica arrive in order, empty ones included; all other kinds may overtake them.

struct Append {
  LogPosition previous;
  std::vector<Entry> entries;  // Consecutive, from previous.index + 1. None in a probe.
  LogIndex commit;
};

struct AppendAccepted {
  LogIndex match;  // The sender has synced the leader's log through here.
};

struct AppendRejected {
  LogIndex previous;  // Of the Append that did not fit.
  LogPosition hint;   // The sender's last entry that may be in the leader's log too.
};

struct Heartbeat {
  LogIndex commit;      // No further than the receiver has acknowledged.
  LogIndex replicated;  // Every member has synced the log through here.
  ReadTicket round;
};

struct HeartbeatReply {
  ReadTicket round;
};

enum class Ballot : uint8_t {
  kPreVote,   // "Would you vote for me in the next term?" Binds nobody.
  kElection,  // Follows a majority of pre-votes.
  kTransfer,  // An election that the leader asked for, so having a leader is no reason to refuse.
};

struct VoteRequest {
  Ballot ballot = Ballot::kPreVote;
  LogPosition last;
};

// A refusal is silence, or StaleTerm.
struct VoteGranted {
  bool pre_vote = false;
};

// From a leader to the successor that it has brought up to date.
struct TimeoutNow {};

// Answers a request from an earlier term.
struct StaleTerm {};

struct Message {
  using Body = std::variant<Append, AppendAccepted, AppendRejected, Heartbeat, HeartbeatReply,
                            VoteRequest, VoteGranted, TimeoutNow, StaleTerm>;

  // With their nodes, because a replica must answer a leader that its membership does not list yet.
  Address from;
  Address to;
  Term term;  // Always the sender's current term, in a pre-vote too.
  Body body;
};

}  // namespace roundel::raft
