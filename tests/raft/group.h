#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "node/raft/raft.h"
#include "tests/raft/checker.h"
#include "tests/raft/disk.h"

namespace roundel::raft {

// How often each thing happened, to show that a run exercised what it claims to.
struct Tally {
  uint64_t steps = 0;
  uint64_t elections = 0;
  uint64_t commits = 0;
  uint64_t reads = 0;
  uint64_t truncations = 0;
  uint64_t compactions = 0;
  uint64_t snapshots = 0;
  uint64_t failed_snapshots = 0;
  uint64_t entries_read_back = 0;
  uint64_t membership_changes = 0;
  uint64_t non_voting_leaders = 0;
  uint64_t transfers = 0;
  uint64_t lost = 0;
  uint64_t duplicated = 0;
  uint64_t reordered = 0;
  uint64_t delayed = 0;
  uint64_t partitions = 0;
  uint64_t one_way_cuts = 0;
  uint64_t blocked = 0;
  uint64_t broken_links = 0;
  uint64_t crashes = 0;
  uint64_t power_cuts = 0;
  uint64_t unsynced_records_lost = 0;
  uint64_t disk_stalls = 0;
};

struct Snapshot {
  Machine machine;
  uint64_t sender_run = 0;
};

struct Packet {
  Message message;  // Only an envelope, if there is a snapshot.
  std::optional<Snapshot> snapshot;
};

struct Replica {
  struct Read {
    ReadTicket ticket;
    LogIndex committed_before;
  };

  Replica(Address address, const Membership& founders) : address(address), disk(founders) {}

  bool leads() const { return raft && raft->role() == Role::kLeader; }

  Address address;
  Disk disk;
  std::optional<Raft> raft;  // Empty while it is down.
  uint64_t run = 0;          // How often it has started.
  bool disk_stalled = false;
  std::optional<Term> leading;  // As of its last turn.
  std::deque<Read> reads;       // Not yet confirmed.
};

// The replicas of one group, each with a driver and a disk, under the eye of a Checker. The caller
// decides all timing, and the fate of each packet. Replica n is on node n.
class Group {
 public:
  Group(size_t voters, const Options& options, uint64_t seed, Tally& tally);

  std::deque<Replica>& replicas() { return replicas_; }
  Replica& at(ReplicaId id) { return replicas_.at(id.value - 1); }
  // The one that leads the latest term, or null.
  Replica* Leader();
  std::deque<Packet>& network() { return network_; }
  Checker& checker() { return checker_; }

  // Has elections, confirmed reads and snapshots told to `transcript`.
  void Narrate(std::string& transcript) { transcript_ = &transcript; }
  void MakeDisksLie() { disks_lie_ = true; }

  // Starts a replica with an empty disk and the next id.
  Replica& AddReplica();
  void Start(Replica& replica);
  void Crash(Replica& replica, size_t unsynced_records_kept);

  // All of these but Deliver need a running replica.
  std::optional<ReadTicket> Read(Replica& replica);
  void Compact(Replica& replica, LogIndex through);
  // Finishes the oldest awaited write.
  void Sync(Replica& replica) const;
  // Takes effects and carries them out. True if there is more to apply.
  bool Turn(Replica& replica);
  void Deliver(Packet packet);
  void Lose(const Packet& packet);

  // Gives turns and syncs to every running replica, unless its disk is stalled, until none has
  // work.
  void RunDrivers();
  // Runs the drivers and delivers packets, in order, until there are none.
  void Settle();
  void TickAll();

 private:
  bool CarryOut(Replica& replica, Effects& effects);
  void Store(Replica& replica, const Effects& effects);
  void NoteRole(Replica& replica);
  void NoteCommit(const Replica& replica);
  void ServeReads(Replica& replica, const ConfirmedReads& confirmed);
  void Install(Replica& replica, const Message& envelope, const Machine& machine);
  Raft* SnapshotSender(const Packet& packet);
  template <typename... Args>
  void Tell(const Replica& replica, fmt::format_string<Args...> format, Args&&... args);

  const Options options_;
  uint64_t seed_;
  Tally& tally_;
  std::deque<Replica> replicas_;
  std::deque<Packet> network_;
  Checker checker_;
  std::string* transcript_ = nullptr;
  bool disks_lie_ = false;
};

}  // namespace roundel::raft
