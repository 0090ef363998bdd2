#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "node/raft/messages.h"
#include "node/raft/types.h"
#include "tests/raft/disk.h"

namespace roundel::raft {

// Watches a whole group for a breach of Raft's guarantees. It judges by what replicas write, send
// and apply, and shares no logic with them.
class Checker {
 public:
  // The first breach, beginning with the guarantee's name. Empty if there was none.
  const std::string& violation() const { return violation_; }
  // The greatest index that any replica has ever held to be committed.
  LogIndex committed() const { return {committed_.size()}; }

  // Election safety: a term has one leader, elected once. Leader completeness: it has all that
  // earlier terms committed.
  void Elected(ReplicaId leader, Term term, const DiskImage& disk);
  // Log matching: an index and a term fix an entry, and the one before it.
  void Appended(const Entry& entry, Term previous);
  // State machine safety: all replicas commit the same entries, and reach the same states.
  void Committed(LogIndex commit, Term term, const DiskImage& disk);
  void Applied(const Machine& machine);
  // Read freshness: a read sees all that was committed before it was asked for.
  void Served(LogIndex index, LogIndex committed_before);
  // Durability: votes and acknowledgements tell of nothing that a crash could undo, and an entry
  // is synced by a majority of voters before it is committed.
  void Sent(const Message& message, const Disk& disk);
  void FirstCommitted(LogPosition entry, const std::vector<const Disk*>& voters);

  void Fail(std::string violation);

 private:
  struct Seen {
    Term term;
    Term previous;
    uint64_t fingerprint = 0;
  };
  struct Commitment {
    Term term;
    Term known_in;  // The term of the first replica to commit it.
  };

  std::string violation_;
  std::map<Term, ReplicaId> leaders_;
  // These three start at index 1.
  std::vector<std::vector<Seen>> entries_;
  std::vector<Commitment> committed_;
  std::vector<uint64_t> digests_;
};

}  // namespace roundel::raft
