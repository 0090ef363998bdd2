#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <variant>
#include <vector>

#include "node/raft/storage.h"
#include "node/raft/types.h"

namespace roundel::raft {

// Stands for an entry's payload.
uint64_t Fingerprint(const Entry& entry);

// The replicated state machine: a digest of all that it has applied.
struct Machine {
  LogPosition last;
  uint64_t digest = 0;
  Membership membership;

  void Apply(const Entry& entry);
};

struct DiskImage {
  HardState hard_state;
  LogPosition compacted;
  std::deque<Entry> log;
  Machine machine;

  LogIndex last_index() const { return compacted.index + log.size(); }
  // For an index from the compaction point to the last entry.
  Term TermAt(LogIndex index) const;
};

// The weakest store that a driver may have: each record is atomic, and a crash keeps any prefix of
// them that includes the synced ones.
class Disk : public LogReader {
 public:
  struct Truncation {
    LogIndex from;
  };
  struct Application {
    Entry entry;
  };
  struct Compaction {
    LogIndex through;
  };
  struct Installation {
    HardState hard_state;
    Machine machine;
  };
  using Record =
      std::variant<HardState, Truncation, Entry, Application, Compaction, Installation, WriteId>;

  explicit Disk(const Membership& founders);

  const DiskImage& current() const { return current_; }
  const DiskImage& durable() const { return durable_; }
  size_t unsynced_records() const { return unsynced_.size(); }
  // Those whose sync has not been reported.
  const std::deque<WriteId>& awaited() const { return awaited_; }
  uint64_t entries_read() const { return entries_read_; }

  // A WriteId marks the end of that write.
  void Write(Record record);
  // Finishes the oldest awaited write. A disk that lies leaves it in its volatile cache.
  WriteId Sync(bool lie);
  // Keeps that many of the unsynced records.
  void Crash(size_t kept);

  Recovered Recover() const;
  void Read(LogIndex first, LogIndex last, std::vector<Entry>& out) override;

 private:
  void Persist(size_t count);

  DiskImage current_;
  DiskImage durable_;
  std::deque<Record> unsynced_;
  std::deque<WriteId> awaited_;
  uint64_t entries_read_ = 0;
};

}  // namespace roundel::raft
