#include "tests/raft/describe.h"

#include <fmt/core.h>

#include <array>
#include <variant>

#include "base/overloaded.h"

namespace roundel::raft {
namespace {

std::string PositionText(LogPosition position) {
  return fmt::format("{}@{}", position.index, position.term);
}

template <typename Entries>
std::string EntriesText(const Entries& entries) {
  std::string text;
  for (const Entry& entry : entries) {
    text += " " + PositionText({entry.term, entry.index});
    if (const auto* command = std::get_if<Command>(&entry.payload)) text += "=" + **command;
    if (const auto* members = std::get_if<Membership>(&entry.payload)) {
      text += "=" + Describe(*members);
    }
  }
  return text;
}

std::string BodyText(const Message::Body& body) {
  return std::visit(
      Overloaded{
          [](const Append& append) {
            return fmt::format(" after {}, commit {}:{}", PositionText(append.previous),
                               append.commit,
                               append.entries.empty() ? " probe" : EntriesText(append.entries));
          },
          [](const AppendAccepted& reply) { return fmt::format(" through {}", reply.match); },
          [](const AppendRejected& reply) {
            return fmt::format(" after {}, try {}", reply.previous, PositionText(reply.hint));
          },
          [](const Heartbeat& beat) {
            return fmt::format(" round {}, commit {}", beat.round, beat.commit);
          },
          [](const HeartbeatReply& reply) { return fmt::format(" round {}", reply.round); },
          [](const VoteRequest& request) { return " with " + PositionText(request.last); },
          [](const auto&) { return std::string(); },
      },
      body);
}

}  // namespace

std::string_view KindOf(const Packet& packet) {
  if (packet.snapshot) return "snapshot";
  return std::visit(Overloaded{
                        [](const Append&) { return "append"; },
                        [](const AppendAccepted&) { return "accepted"; },
                        [](const AppendRejected&) { return "rejected"; },
                        [](const Heartbeat&) { return "heartbeat"; },
                        [](const HeartbeatReply&) { return "heartbeat-reply"; },
                        [](const VoteRequest& request) {
                          return request.ballot == Ballot::kPreVote ? "ask-pre-vote" : "ask-vote";
                        },
                        [](const VoteGranted& vote) { return vote.pre_vote ? "pre-vote" : "vote"; },
                        [](const TimeoutNow&) { return "timeout-now"; },
                        [](const StaleTerm&) { return "stale-term"; },
                    },
                    packet.message.body);
}

std::string Describe(const Packet& packet) {
  const Message& message = packet.message;
  return fmt::format("n{} -> n{} term {} {}{}", message.from.replica, message.to.replica,
                     message.term, KindOf(packet),
                     packet.snapshot ? " through " + PositionText(packet.snapshot->machine.last)
                                     : BodyText(message.body));
}

std::string Describe(const Replica& replica) {
  if (!replica.raft) return fmt::format("n{} down", replica.address.replica);
  constexpr std::array kRoles = {"follower", "pre-candidate", "candidate", "leader"};
  const Raft& raft = *replica.raft;
  const DiskImage& disk = replica.disk.current();
  const std::string cut =
      disk.compacted.index.value > 0 ? " .." + PositionText(disk.compacted) : "";
  const std::string log = cut + EntriesText(disk.log);
  return fmt::format("n{} {}, term {}, commit {}, log{}", replica.address.replica,
                     kRoles.at(static_cast<size_t>(raft.role())), raft.term(), raft.commit(),
                     log.empty() ? " empty" : log);
}

std::string Describe(const Membership& membership) {
  std::string text;
  for (const Member& member : membership) {
    if (!text.empty()) text += ",";
    const std::string name = fmt::format("n{}", member.replica);
    text += member.voter ? name : "(" + name + ")";
  }
  return "{" + text + "}";
}

}  // namespace roundel::raft
