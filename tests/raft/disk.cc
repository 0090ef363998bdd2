#include "tests/raft/disk.h"

#include <functional>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/overloaded.h"

namespace roundel::raft {
namespace {

uint64_t Mix(uint64_t digest, uint64_t value) { return (digest + value + 1) * 0x9e3779b97f4a7c15; }

void Replay(const Disk::Record& record, DiskImage& image) {
  std::visit(Overloaded{
                 [&](const HardState& state) { image.hard_state = state; },
                 [&](const Disk::Truncation& truncation) {
                   CHECK(truncation.from <= image.last_index(), "nothing to truncate");
                   image.log.resize(truncation.from - image.compacted.index - 1);
                 },
                 [&](const Entry& entry) {
                   CHECK(entry.index == image.last_index() + 1, "a gap in the written log");
                   image.log.push_back(entry);
                 },
                 [&](const Disk::Application& applied) { image.machine.Apply(applied.entry); },
                 [&](const Disk::Compaction& compaction) {
                   for (; image.compacted.index < compaction.through; image.log.pop_front()) {
                     image.compacted = {image.log.front().term, image.log.front().index};
                   }
                 },
                 [&](const Disk::Installation& snapshot) {
                   image = {snapshot.hard_state, snapshot.machine.last, {}, snapshot.machine};
                 },
                 [](WriteId) {},
             },
             record);
}

}  // namespace

uint64_t Fingerprint(const Entry& entry) {
  if (const auto* command = std::get_if<Command>(&entry.payload)) {
    return std::hash<std::string>()(**command);
  }
  uint64_t digest = 0;
  if (const auto* membership = std::get_if<Membership>(&entry.payload)) {
    for (const Member& member : *membership) {
      digest = Mix(Mix(digest, member.replica.value), member.voter ? 1 : 0);
    }
  }
  return digest;
}

void Machine::Apply(const Entry& entry) {
  CHECK(entry.index == last.index + 1, "an entry is applied out of order");
  last = {entry.term, entry.index};
  digest = Mix(digest, Fingerprint(entry));
  if (const auto* next = std::get_if<Membership>(&entry.payload)) membership = *next;
}

Term DiskImage::TermAt(LogIndex index) const {
  return index == compacted.index ? compacted.term : log.at(index - compacted.index - 1).term;
}

Disk::Disk(const Membership& founders)
    : current_{.machine = {.membership = founders}}, durable_(current_) {}

void Disk::Write(Record record) {
  if (const auto* write = std::get_if<WriteId>(&record)) awaited_.push_back(*write);
  Replay(record, current_);
  unsynced_.push_back(std::move(record));
}

WriteId Disk::Sync(bool lie) {
  CHECK(!awaited_.empty(), "no write awaits a sync");
  const WriteId write = awaited_.front();
  awaited_.pop_front();
  if (lie) return write;
  while (!std::holds_alternative<WriteId>(unsynced_.front())) Persist(1);
  Persist(1);
  return write;
}

void Disk::Persist(size_t count) {
  for (; count > 0; --count) {
    Replay(unsynced_.front(), durable_);
    unsynced_.pop_front();
  }
}

void Disk::Crash(size_t kept) {
  Persist(kept);
  unsynced_.clear();
  awaited_.clear();
  current_ = durable_;
}

Recovered Disk::Recover() const {
  Recovered recovered{.hard_state = current_.hard_state,
                      .compacted = current_.compacted,
                      .applied = current_.machine.last.index,
                      .membership = current_.machine.membership};
  for (const Entry& entry : current_.log) {
    recovered.entries.push_back({entry.term, SizeOf(entry)});
    if (const auto* membership = std::get_if<Membership>(&entry.payload)) {
      recovered.memberships.push_back({entry.index, *membership});
    }
  }
  return recovered;
}

void Disk::Read(LogIndex first, LogIndex last, std::vector<Entry>& out) {
  for (LogIndex index = first; index <= last; ++index) {
    out.push_back(current_.log.at(index - current_.compacted.index - 1));
    ++entries_read_;
  }
}

}  // namespace roundel::raft
