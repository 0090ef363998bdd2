#include "tests/raft/checker.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace roundel::raft {
namespace {

bool IsDurable(LogIndex index, const Disk& disk) {
  const DiskImage& durable = disk.durable();
  if (index > durable.last_index()) return false;
  if (index < std::max(durable.compacted.index, disk.current().compacted.index)) return true;
  return durable.TermAt(index) == disk.current().TermAt(index);
}

}  // namespace

void Checker::Fail(std::string violation) {
  if (violation_.empty()) violation_ = std::move(violation);
}

void Checker::Elected(ReplicaId leader, Term term, const DiskImage& disk) {
  if (const auto [known, added] = leaders_.emplace(term, leader); !added) {
    Fail(fmt::format("election safety: n{} and then n{} won term {}", known->second, leader, term));
  }
  for (LogIndex index = committed(); index > disk.compacted.index; index = index - 1) {
    const Commitment& entry = committed_[index.value - 1];
    if (entry.known_in > term) continue;
    if (index > disk.last_index() || disk.TermAt(index) != entry.term) {
      Fail(fmt::format("leader completeness: n{} won term {} without entry {}", leader, term,
                       index));
    }
    return;  // Log matching vouches for the rest.
  }
}

void Checker::Appended(const Entry& entry, Term previous) {
  entries_.resize(std::max<size_t>(entries_.size(), entry.index.value));
  std::vector<Seen>& versions = entries_[entry.index.value - 1];
  const auto seen = std::ranges::find(versions, entry.term, &Seen::term);
  if (seen == versions.end()) {
    versions.push_back({entry.term, previous, Fingerprint(entry)});
  } else if (seen->previous != previous || seen->fingerprint != Fingerprint(entry)) {
    Fail(fmt::format("log matching: logs differ at entry {} of term {}", entry.index, entry.term));
  }
}

void Checker::Committed(LogIndex commit, Term term, const DiskImage& disk) {
  const LogIndex known = std::min(commit, committed());
  if (known > disk.compacted.index && disk.TermAt(known) != committed_[known.value - 1].term) {
    Fail(fmt::format("state machine safety: two entries are committed at {}", known));
  }
  while (committed() < commit) committed_.push_back({disk.TermAt(committed() + 1), term});
}

void Checker::Applied(const Machine& machine) {
  const LogIndex index = machine.last.index;
  if (index.value == digests_.size() + 1) digests_.push_back(machine.digest);
  if (index.value > digests_.size() || digests_[index.value - 1] != machine.digest) {
    Fail(fmt::format("state machine safety: states differ after entry {}", index));
  }
}

void Checker::Served(LogIndex index, LogIndex committed_before) {
  if (index < committed_before) {
    Fail(fmt::format("read freshness: served at {} after {} committed", index, committed_before));
  }
}

void Checker::Sent(const Message& message, const Disk& disk) {
  const HardState& state = disk.durable().hard_state;
  bool durable = true;
  if (const auto* accepted = std::get_if<AppendAccepted>(&message.body)) {
    durable = state.term == message.term && IsDurable(accepted->match, disk);
  } else if (const auto* grant = std::get_if<VoteGranted>(&message.body)) {
    durable = grant->pre_vote || state == HardState{message.term, message.to.replica};
  } else if (const auto* request = std::get_if<VoteRequest>(&message.body)) {
    durable = request->ballot == Ballot::kPreVote ||
              (state == HardState{message.term, message.from.replica} &&
               IsDurable(request->last.index, disk));
  }
  if (!durable) Fail(fmt::format("durability: n{} spoke before its sync", message.from.replica));
}

void Checker::FirstCommitted(LogPosition entry, const std::vector<const Disk*>& voters) {
  const size_t copies = std::ranges::count_if(voters, [&](const Disk* disk) {
    const DiskImage& durable = disk->durable();
    return entry.index <= durable.last_index() && durable.TermAt(entry.index) == entry.term;
  });
  if (2 * copies <= voters.size()) {
    Fail(fmt::format("durability: entry {} is committed with {} copies", entry.index, copies));
  }
}

}  // namespace roundel::raft
