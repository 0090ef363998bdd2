#include "node/raft/log.h"

#include <algorithm>
#include <utility>

#include "base/check.h"

namespace roundel::raft {

Log::Log(const Recovered& recovered, LogReader& reader)
    : reader_(reader),
      compacted_(recovered.compacted.index),
      applied_(recovered.applied),
      commit_(recovered.applied),
      last_(compacted_ + recovered.entries.size()),
      slots_{{.term = recovered.compacted.term}},
      memberships_({recovered.applied, recovered.membership}) {
  CHECK(compacted_ <= applied_ && applied_ <= last_, "the applied index is outside the log");
  for (const EntrySummary& entry : recovered.entries) {
    CHECK(entry.term >= slots_.back().term, "terms fall within the recovered log");
    slots_.push_back({entry.term, slots_.back().end + entry.size});
  }
  for (const MembershipAt& change : recovered.memberships) {
    if (change.index > applied_) memberships_.Add(change);
  }
}

SnapshotInfo Log::DescribeApplied() const {
  return {PositionAt(applied_), memberships_.applied().membership};
}

const Log::Slot& Log::SlotAt(LogIndex index) const {
  CHECK(compacted_ <= index && index <= last_,
        fmt::format("index {} is outside the log's {} to {}", index, compacted_, last_));
  return slots_[index - compacted_];
}

uint64_t Log::Bytes(LogIndex after, LogIndex through) const {
  return SlotAt(through).end - SlotAt(after).end;
}

LogIndex Log::Reach(LogIndex after, LogIndex limit, uint64_t max_bytes) const {
  if (Bytes(after, limit) <= max_bytes) return limit;
  LogIndex reach = after + 1;
  while (reach < limit && Bytes(after, reach + 1) <= max_bytes) ++reach;
  return reach;
}

void Log::Copy(LogIndex after, LogIndex through, std::vector<Entry>& out) const {
  const size_t size = out.size() + (through - after);
  out.reserve(size);
  const LogIndex uncached = last_uncached();
  if (after < std::min(uncached, through)) {
    reader_.Read(after + 1, std::min(uncached, through), out);
  }
  for (LogIndex index = std::max(after, uncached); index < through; ++index) {
    out.push_back(cache_[index - uncached]);
  }
  CHECK(out.size() == size, "the store gave back the wrong number of entries");
}

bool Log::Covers(LogPosition position) const {
  // Every leader has all that is committed, even where the terms are forgotten here.
  if (position.index < compacted_) return true;
  return position.index <= last_ && PositionAt(position.index) == position;
}

bool Log::Contradicts(LogPosition position, LogIndex kept) const {
  if (position.index > kept) return false;
  // Terms never fall along a log.
  if (position.index < compacted_) return position.term > compacted().term;
  return PositionAt(position.index) != position;
}

LogPosition Log::LastWithin(LogPosition bound) const {
  const auto later = std::ranges::upper_bound(slots_, bound.term, {}, &Slot::term);
  const LogIndex end = std::min(bound.index + 1, compacted_ + (later - slots_.begin()));
  return PositionAt(end > compacted_ ? end - 1 : compacted_);
}

void Log::Append(Entry entry) {
  CHECK(entry.index == last_ + 1 && entry.term >= last().term, "entry out of order");
  last_ = entry.index;
  slots_.push_back({entry.term, slots_.back().end + SizeOf(entry)});
  if (const auto* membership = std::get_if<Membership>(&entry.payload)) {
    memberships_.Add({entry.index, *membership});
  }
  cache_.push_back(std::move(entry));
}

void Log::TruncateFrom(LogIndex index) {
  CHECK(index > commit_, "truncating a committed entry");
  while (!cache_.empty() && cache_.back().index >= index) cache_.pop_back();
  slots_.resize(index - compacted_);
  last_ = index - 1;
  memberships_.TruncateFrom(index);
}

void Log::CommitThrough(LogIndex index) {
  CHECK(index <= last_, "entries that were acknowledged as synced are missing from the log");
  commit_ = std::max(commit_, index);
}

void Log::TakeCommitted(uint64_t max_bytes, std::vector<Entry>& out) {
  if (applied_ == commit_) return;
  const LogIndex through = Reach(applied_, commit_, max_bytes);
  Copy(applied_, through, out);
  applied_ = through;
  memberships_.MarkApplied(applied_);
}

void Log::Compact(LogIndex index) {
  CHECK(index <= applied_, "compacting an entry that is not applied");
  while (!cache_.empty() && cache_.front().index <= index) cache_.pop_front();
  for (; compacted_ < index; ++compacted_) slots_.pop_front();
}

void Log::ReplaceWith(SnapshotInfo snapshot) {
  CHECK(snapshot.last.index > commit_, "a snapshot would undo committed entries");
  compacted_ = applied_ = commit_ = last_ = snapshot.last.index;
  slots_ = {{.term = snapshot.last.term}};
  cache_.clear();
  memberships_ = MembershipHistory({applied_, std::move(snapshot.membership)});
}

void Log::Evict(LogIndex unwanted, LogIndex written, uint64_t max_bytes) {
  while (last_uncached() < written &&
         (last_uncached() < unwanted || Bytes(last_uncached(), last_) > max_bytes)) {
    cache_.pop_front();
  }
}

}  // namespace roundel::raft
