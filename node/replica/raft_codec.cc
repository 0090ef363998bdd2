#include "node/replica/raft_codec.h"

#include "base/bytes.h"
#include "base/overloaded.h"
#include "node/store/store.h"

namespace roundel::node {
namespace {

using Wire = wire::RaftMessage;

Wire::Kind KindOf(raft::Ballot ballot) {
  if (ballot == raft::Ballot::kPreVote) return Wire::PRE_VOTE_REQUEST;
  return ballot == raft::Ballot::kElection ? Wire::VOTE_REQUEST : Wire::TRANSFER_VOTE_REQUEST;
}

// Fills in the body's fields and gives its kind.
Wire::Kind PutBody(const raft::Message::Body& body, Wire& out) {
  return std::visit(Overloaded{
                        [&](const raft::Append& append) {
                          *out.mutable_position() = ToWire(append.previous);
                          out.set_commit(append.commit.value);
                          for (const raft::Entry& entry : append.entries) {
                            *out.add_entries() = ToWire(entry);
                          }
                          return Wire::APPEND;
                        },
                        [&](const raft::AppendAccepted& accepted) {
                          out.set_index(accepted.match.value);
                          return Wire::APPEND_ACCEPTED;
                        },
                        [&](const raft::AppendRejected& rejected) {
                          out.set_index(rejected.previous.value);
                          *out.mutable_position() = ToWire(rejected.hint);
                          return Wire::APPEND_REJECTED;
                        },
                        [&](const raft::Heartbeat& heartbeat) {
                          out.set_commit(heartbeat.commit.value);
                          out.set_index(heartbeat.replicated.value);
                          out.set_round(heartbeat.round.value);
                          return Wire::HEARTBEAT;
                        },
                        [&](const raft::HeartbeatReply& reply) {
                          out.set_round(reply.round.value);
                          return Wire::HEARTBEAT_REPLY;
                        },
                        [&](const raft::VoteRequest& request) {
                          *out.mutable_position() = ToWire(request.last);
                          return KindOf(request.ballot);
                        },
                        [](const raft::VoteGranted& granted) {
                          return granted.pre_vote ? Wire::PRE_VOTE_GRANTED : Wire::VOTE_GRANTED;
                        },
                        [](const raft::TimeoutNow&) { return Wire::TIMEOUT_NOW; },
                        [](const raft::StaleTerm&) { return Wire::STALE_TERM; },
                    },
                    body);
}

std::optional<raft::Message::Body> TakeBody(Wire& in) {
  const raft::LogPosition position = FromWire(in.position());
  switch (in.kind()) {
    case Wire::APPEND: {
      raft::Append append{.previous = position, .commit = {in.commit()}};
      append.entries.reserve(in.entries_size());
      raft::LogIndex index = position.index;
      for (wire::Entry& entry : *in.mutable_entries()) {
        append.entries.push_back(FromWire(std::move(entry), ++index));
      }
      return append;
    }
    case Wire::APPEND_ACCEPTED:
      return raft::AppendAccepted{.match = {in.index()}};
    case Wire::APPEND_REJECTED:
      return raft::AppendRejected{.previous = {in.index()}, .hint = position};
    case Wire::HEARTBEAT:
      return raft::Heartbeat{
          .commit = {in.commit()}, .replicated = {in.index()}, .round = {in.round()}};
    case Wire::HEARTBEAT_REPLY:
      return raft::HeartbeatReply{.round = {in.round()}};
    case Wire::PRE_VOTE_REQUEST:
      return raft::VoteRequest{raft::Ballot::kPreVote, position};
    case Wire::VOTE_REQUEST:
      return raft::VoteRequest{raft::Ballot::kElection, position};
    case Wire::TRANSFER_VOTE_REQUEST:
      return raft::VoteRequest{raft::Ballot::kTransfer, position};
    case Wire::PRE_VOTE_GRANTED:
      return raft::VoteGranted{.pre_vote = true};
    case Wire::VOTE_GRANTED:
      return raft::VoteGranted{.pre_vote = false};
    case Wire::TIMEOUT_NOW:
      return raft::TimeoutNow{};
    case Wire::STALE_TERM:
      return raft::StaleTerm{};
    default:
      return std::nullopt;
  }
}

}  // namespace

wire::LogPosition ToWire(raft::LogPosition position) {
  wire::LogPosition out;
  out.set_term(position.term.value);
  out.set_index(position.index.value);
  return out;
}

wire::Membership ToWire(const raft::Membership& membership) {
  wire::Membership out;
  for (const raft::Member& member : membership) {
    wire::Membership::Member& added = *out.add_members();
    added.set_replica(member.replica.value);
    added.set_node(member.node.value);
    added.set_voter(member.voter);
  }
  return out;
}

wire::Entry ToWire(const raft::Entry& entry) {
  wire::Entry out;
  out.set_term(entry.term.value);
  if (const auto* command = std::get_if<raft::Command>(&entry.payload)) {
    out.set_changes(**command);
  } else if (const auto* membership = std::get_if<raft::Membership>(&entry.payload)) {
    *out.mutable_membership() = ToWire(*membership);
  }
  return out;
}

std::string EntryHead(raft::Term term, size_t changes_bytes) {
  constexpr int kVarint = 0;
  constexpr int kLengthDelimited = 2;
  std::string head;
  AppendVarint(head, wire::Entry::kTermFieldNumber << 3 | kVarint);
  AppendVarint(head, term.value);
  AppendVarint(head, wire::Entry::kChangesFieldNumber << 3 | kLengthDelimited);
  AppendVarint(head, changes_bytes);
  return head;
}

wire::RaftMessage ToWire(const raft::Message& message) {
  Wire out;
  out.set_from_node(message.from.node.value);
  out.set_from_replica(message.from.replica.value);
  out.set_to_replica(message.to.replica.value);
  out.set_term(message.term.value);
  out.set_kind(PutBody(message.body, out));
  return out;
}

raft::LogPosition FromWire(const wire::LogPosition& position) {
  return {{position.term()}, {position.index()}};
}

raft::Membership FromWire(const wire::Membership& membership) {
  raft::Membership out;
  for (const wire::Membership::Member& member : membership.members()) {
    out.push_back({{member.replica()}, {member.node()}, member.voter()});
  }
  return out;
}

raft::Entry FromWire(wire::Entry&& entry, raft::LogIndex index) {
  raft::Entry out{.term = {entry.term()}, .index = index};
  if (entry.has_changes()) {
    out.payload = std::make_shared<const std::string>(std::move(*entry.mutable_changes()));
  } else if (entry.has_membership()) {
    out.payload = FromWire(entry.membership());
  }
  return out;
}

bool IsKnown(const wire::Entry& entry) {
  if (entry.payload_case() == wire::Entry::PAYLOAD_NOT_SET) {
    wire::Entry no_op;
    no_op.set_term(entry.term());
    return entry.ByteSizeLong() == no_op.ByteSizeLong();
  }
  using Kind = store::Batch::Kind;
  for (ByteReader reader(entry.changes()); !reader.at_end();) {
    const store::Batch::Change change{static_cast<Kind>(reader.Byte()), reader.Sized(),
                                      reader.Sized()};
    const bool replicated = change.key.starts_with(static_cast<char>(store::Keyspace::kItem)) ||
                            change.key.starts_with(static_cast<char>(store::Keyspace::kPartition));
    if (!reader.ok() || !replicated || change.kind < Kind::kPut ||
        change.kind > Kind::kDeleteRange) {
      return false;
    }
  }
  return true;
}

std::optional<raft::Message> FromWire(wire::RaftMessage&& message, NodeId receiver) {
  std::optional<raft::Message::Body> body = TakeBody(message);
  if (!body) return std::nullopt;
  return raft::Message{.from = {{message.from_replica()}, {message.from_node()}},
                       .to = {{message.to_replica()}, receiver},
                       .term = {message.term()},
                       .body = *std::move(body)};
}

}  // namespace roundel::node
