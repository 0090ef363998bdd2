#include "node/store/reclaimer.h"

#include <utility>

namespace roundel::store {
namespace {

// Less than this is not worth a compaction.
constexpr uint64_t kWorthwhileBytes = 1 << 20;
constexpr Duration kGatheringTime = 1s;
// What is dropped for want of room waits for RocksDB's own compactions.
constexpr size_t kMaxWaitingRanges = 1 << 16;
// Tombstones come back for as long as a table is used as a queue, so they get a tenth of the time.
constexpr int kRestPerSweep = 9;

bool IsFlushing(const Database& database, std::string_view key) {
  uint64_t sealed = 0;
  database.rocks().GetIntProperty(database.FamilyOf(key),
                                  rocksdb::DB::Properties::kNumImmutableMemTable, &sealed);
  return sealed > 0;
}

}  // namespace

Reclaimer::Reclaimer(const Database& database) : database_(database), thread_([this] { Run(); }) {}

Reclaimer::~Reclaimer() {
  {
    const std::lock_guard lock(mu_);
    closing_ = true;
  }
  wanted_.notify_one();
  thread_.join();
}

void Reclaimer::Add(Range range) { Note(deleted_, std::move(range)); }

void Reclaimer::AddTombstones(Range range) { Note(tombstones_, std::move(range)); }

void Reclaimer::Note(Ranges& ranges, Range range) {
  const std::lock_guard lock(mu_);
  if (ranges.empty()) wanted_.notify_one();
  if (ranges.size() >= kMaxWaitingRanges) return;
  std::string& end = ranges[std::move(range.begin)];
  end = std::max(end, range.end);
}

void Reclaimer::Run() {
  using LastLevel = rocksdb::BottommostLevelCompaction;
  Instant next_sweep;
  std::unique_lock lock(mu_);
  while (!closing_) {
    wanted_.wait(lock, [this] { return closing_ || !deleted_.empty() || !tombstones_.empty(); });
    wanted_.wait_for(lock, kGatheringTime, [this] { return closing_.load(); });
    const Ranges deleted = std::exchange(deleted_, {});
    // A range that is dropped here is noted again when it is next read.
    const Ranges tombstones = std::exchange(tombstones_, {});
    lock.unlock();
    for (const auto& [begin, end] : deleted) {
      if (closing_ || BytesIn({begin, end}) < kWorthwhileBytes) continue;
      Compact({begin, end}, LastLevel::kIfHaveCompactionFilter);
    }
    const Instant began = std::chrono::steady_clock::now();
    if (began >= next_sweep) {
      for (const auto& [begin, end] : tombstones) {
        if (closing_ || std::chrono::steady_clock::now() > began + kGatheringTime) break;
        // A sweep seals the memtable, and a second sealed one would count as congestion.
        if (IsFlushing(database_, begin)) break;
        // A file may have been moved to the last level whole, with its marks.
        Compact({begin, end}, LastLevel::kForceOptimized);
      }
      const Instant ended = std::chrono::steady_clock::now();
      next_sweep = ended + kRestPerSweep * (ended - began);
    }
    lock.lock();
  }
}

uint64_t Reclaimer::BytesIn(const Range& range) const {
  const rocksdb::Range keys(range.begin, range.end);
  uint64_t bytes = 0;
  database_.Require(
      database_.rocks().GetApproximateSizes(database_.FamilyOf(range.begin), &keys, 1, &bytes),
      "reading");
  return bytes;
}

void Reclaimer::Compact(const Range& range, rocksdb::BottommostLevelCompaction last_level) {
  const rocksdb::Range keys(range.begin, range.end);
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.bottommost_level_compaction = last_level;
  options.canceled = &closing_;
  // A failure of the disk reaches the database's listener.
  database_.rocks()
      .CompactRange(options, database_.FamilyOf(range.begin), &keys.start, &keys.limit)
      .PermitUncheckedError();
}

}  // namespace roundel::store
