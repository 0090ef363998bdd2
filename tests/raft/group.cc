#include "tests/raft/group.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "base/check.h"
#include "node/raft/membership.h"

namespace roundel::raft {

Group::Group(size_t voters, const Options& options, uint64_t seed, Tally& tally)
    : options_(options), seed_(seed), tally_(tally) {
  Membership founders;
  for (uint64_t id = 1; id <= voters; ++id) founders.push_back({{id}, {id}});
  for (const Member& founder : founders) Start(replicas_.emplace_back(founder.address(), founders));
}

template <typename... Args>
void Group::Tell(const Replica& replica, fmt::format_string<Args...> format, Args&&... args) {
  if (transcript_ == nullptr) return;
  *transcript_ += fmt::format("n{} {}\n", replica.address.replica,
                              fmt::format(format, std::forward<Args>(args)...));
}

Replica* Group::Leader() {
  Replica* leader = nullptr;
  for (Replica& replica : replicas_) {
    if (replica.leads() && (leader == nullptr || replica.raft->term() > leader->raft->term())) {
      leader = &replica;
    }
  }
  return leader;
}

Replica& Group::AddReplica() {
  const uint64_t id = replicas_.size() + 1;
  Replica& replica = replicas_.emplace_back(Address{{id}, {id}}, Membership{});
  Start(replica);
  return replica;
}

void Group::Start(Replica& replica) {
  ++replica.run;
  seed_ = seed_ * 6364136223846793005 + 1442695040888963407;
  replica.raft.emplace(replica.address, replica.disk.Recover(), replica.disk, seed_, options_);
}

void Group::Crash(Replica& replica, size_t unsynced_records_kept) {
  ++tally_.crashes;
  tally_.unsynced_records_lost += replica.disk.unsynced_records() - unsynced_records_kept;
  replica.disk.Crash(unsynced_records_kept);
  replica.raft.reset();
  replica.disk_stalled = false;
  replica.leading.reset();
  replica.reads.clear();
}

std::optional<ReadTicket> Group::Read(Replica& replica) {
  const std::optional<ReadTicket> ticket = replica.raft->RequestRead();
  if (ticket) replica.reads.push_back({*ticket, checker_.committed()});
  return ticket;
}

void Group::Compact(Replica& replica, LogIndex through) {
  if (through <= replica.raft->compacted().index) return;
  ++tally_.compactions;
  replica.disk.Write(Disk::Compaction{through});
  replica.raft->Compact(through);
}

void Group::Sync(Replica& replica) const { replica.raft->Synced(replica.disk.Sync(disks_lie_)); }

bool Group::Turn(Replica& replica) { return CarryOut(replica, replica.raft->TakeEffects()); }

bool Group::CarryOut(Replica& replica, Effects& effects) {
  const Raft& raft = *replica.raft;
  Store(replica, effects);
  NoteRole(replica);
  NoteCommit(replica);
  if (effects.reads) ServeReads(replica, *effects.reads);

  for (Message& message : effects.messages) {
    // A lie would be caught here at once. It is there to test the other checks.
    if (!disks_lie_) checker_.Sent(message, replica.disk);
    network_.push_back({std::move(message)});
  }
  for (const Member& follower : effects.need_snapshot) {
    const Machine& machine = replica.disk.current().machine;
    const SnapshotInfo described = raft.DescribeApplied();
    CHECK(described.last == machine.last && described.membership == machine.membership,
          "the core misdescribes the applied state");
    network_.push_back(
        {{replica.address, follower.address(), raft.term()}, {{machine, replica.run}}});
  }
  return effects.more_to_apply;
}

void Group::Store(Replica& replica, const Effects& effects) {
  Disk& disk = replica.disk;
  if (effects.hard_state) disk.Write(*effects.hard_state);
  if (effects.truncate_from) {
    ++tally_.truncations;
    disk.Write(Disk::Truncation{*effects.truncate_from});
  }
  for (const Entry& entry : effects.append) {
    checker_.Appended(entry, disk.current().TermAt(entry.index - 1));
    disk.Write(entry);
  }
  if (effects.write) disk.Write(*effects.write);
  for (const Entry& entry : effects.apply) {
    disk.Write(Disk::Application{entry});
    checker_.Applied(disk.current().machine);
  }
}

void Group::NoteRole(Replica& replica) {
  const Raft& raft = *replica.raft;
  if (replica.leading && (!replica.leads() || *replica.leading != raft.term())) {
    Tell(replica, "steps down");
    replica.leading.reset();
  }
  if (!replica.leads()) {
    replica.reads.clear();
  } else if (!replica.leading) {
    Tell(replica, "leads term {}", raft.term());
    replica.leading = raft.term();
    ++tally_.elections;
    if (!IsVoter(raft.membership(), replica.address.replica)) ++tally_.non_voting_leaders;
    checker_.Elected(replica.address.replica, raft.term(), replica.disk.current());
  }
}

void Group::NoteCommit(const Replica& replica) {
  const Raft& raft = *replica.raft;
  const LogIndex before = checker_.committed();
  checker_.Committed(raft.commit(), raft.term(), replica.disk.current());
  if (raft.commit() <= before) return;
  tally_.commits += raft.commit() - before;
  if (disks_lie_) return;
  std::vector<const Disk*> voters;
  for (const Member& member : raft.membership()) {
    if (member.voter) voters.push_back(&at(member.replica).disk);
  }
  checker_.FirstCommitted({raft.TermAt(raft.commit()), raft.commit()}, voters);
}

void Group::ServeReads(Replica& replica, const ConfirmedReads& confirmed) {
  Tell(replica, "serves reads through ticket {} at index {}", confirmed.through, confirmed.index);
  while (!replica.reads.empty() && replica.reads.front().ticket <= confirmed.through) {
    ++tally_.reads;
    checker_.Served(confirmed.index, replica.reads.front().committed_before);
    replica.reads.pop_front();
  }
}

void Group::Deliver(Packet packet) {
  Replica& receiver = at(packet.message.to.replica);
  if (!receiver.raft) {
    Lose(packet);
  } else if (!packet.snapshot) {
    receiver.raft->Step(std::move(packet.message));
  } else {
    const Machine& machine = packet.snapshot->machine;
    Install(receiver, packet.message, machine);
    if (Raft* sender = SnapshotSender(packet)) {
      sender->SnapshotSent(receiver.address.replica, machine.last.index);
    }
  }
  if (receiver.raft && receiver.raft->fault() != Fault::kNone) {
    checker_.Fail("durability: a replica has found that synced entries were lost");
  }
}

void Group::Install(Replica& replica, const Message& envelope, const Machine& machine) {
  const LogIndex index = machine.last.index;
  if (!replica.raft->AcceptSnapshot(envelope.from, envelope.term,
                                    {machine.last, machine.membership})) {
    Tell(replica, "declines the snapshot through {}", index);
    return;
  }
  Tell(replica, "installs the snapshot through {}", index);
  ++tally_.snapshots;
  checker_.Applied(machine);
  Effects& effects = replica.raft->TakeEffects();
  const HardState hard_state = effects.hard_state.value_or(replica.disk.current().hard_state);
  replica.disk.Write(Disk::Installation{hard_state, machine});
  CarryOut(replica, effects);
}

void Group::Lose(const Packet& packet) {
  if (Raft* sender = SnapshotSender(packet)) {
    ++tally_.failed_snapshots;
    sender->SnapshotFailed(packet.message.to.replica);
  }
}

Raft* Group::SnapshotSender(const Packet& packet) {
  if (!packet.snapshot) return nullptr;
  Replica& sender = at(packet.message.from.replica);
  return sender.raft && sender.run == packet.snapshot->sender_run ? &*sender.raft : nullptr;
}

void Group::RunDrivers() {
  for (Replica& replica : replicas_) {
    for (bool busy = replica.raft.has_value(); busy;) {
      busy = Turn(replica);
      while (!replica.disk_stalled && !replica.disk.awaited().empty()) {
        Sync(replica);
        busy = true;
      }
    }
  }
}

void Group::Settle() {
  for (RunDrivers(); !network_.empty(); RunDrivers()) {
    for (size_t count = network_.size(); count > 0; --count) {
      Packet packet = std::move(network_.front());
      network_.pop_front();
      Deliver(std::move(packet));
    }
  }
}

void Group::TickAll() {
  for (Replica& replica : replicas_) {
    if (replica.raft) replica.raft->Tick();
  }
}

}  // namespace roundel::raft
