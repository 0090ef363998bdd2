#include "node/store/reclaimer.h"

#include <utility>

#include "base/bytes.h"

namespace roundel::store {
namespace {

// Less than this is not worth a compaction.
constexpr uint64_t kWorthwhileBytes = 1 << 20;
constexpr Duration kGatheringTime = 1s;
// What is dropped for want of room waits for RocksDB's own compactions.
constexpr size_t kMaxWaitingRanges = 1 << 16;
// Tombstones come back for as long as a table is used as a queue, so they get a tenth of the time.
constexpr int kRestPerSweep = 9;
// A table is compacted once it has lost a quarter of its rows, so the work is bounded for each row.
// While it goes on losing them, RocksDB's own compactions follow the writes.
constexpr uint64_t kWorthwhileRows = 4096;
constexpr uint64_t kEntriesPerLoss = 4;
constexpr Duration kCalm = 3s;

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

void Reclaimer::AddDeletedRows(const Counts& counts) {
  const Instant now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mu_);
  if (losses_.size() >= kMaxWaitingRanges) losses_.clear();
  for (const auto& [prefix, rows] : counts) {
    auto& [table, losses] = *losses_.try_emplace(std::string(prefix)).first;
    losses = {losses.rows + rows, now};
    if (losses.rows >= kWorthwhileRows && thinned_.insert(table).second) wanted_.notify_one();
  }
}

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
    wanted_.wait(lock, [this] {
      return closing_ || !deleted_.empty() || !tombstones_.empty() || !thinned_.empty();
    });
    wanted_.wait_for(lock, kGatheringTime, [this] { return closing_.load(); });
    const Ranges deleted = std::exchange(deleted_, {});
    // A range that is dropped here is noted again when it is next read.
    const Ranges tombstones = std::exchange(tombstones_, {});
    lock.unlock();
    for (const auto& [begin, end] : deleted) {
      if (closing_ || BytesIn({begin, end}) < kWorthwhileBytes) continue;
      database_.Compact({begin, end}, LastLevel::kIfHaveCompactionFilter, closing_);
    }
    const Instant began = std::chrono::steady_clock::now();
    if (began >= next_sweep) {
      for (const auto& [begin, end] : tombstones) {
        if (closing_ || std::chrono::steady_clock::now() > began + kGatheringTime) break;
        if (database_.IsFlushing(begin)) break;
        // A file may have been moved to the last level whole, with its marks.
        database_.Compact({begin, end}, LastLevel::kForceOptimized, closing_);
      }
      const Instant ended = std::chrono::steady_clock::now();
      next_sweep = ended + kRestPerSweep * (ended - began);
    }
    lock.lock();
    CompactThinnedTables(lock);
  }
}

void Reclaimer::CompactThinnedTables(std::unique_lock<std::mutex>& lock) {
  for (const std::string& table : std::set(thinned_)) {
    const Losses losses = losses_[table];
    if (closing_ || std::chrono::steady_clock::now() < losses.last + kCalm ||
        database_.IsFlushing(table)) {
      continue;
    }
    thinned_.erase(table);
    lock.unlock();
    const Range rows{table, PrefixEnd(table)};
    const bool worthwhile =
        BytesIn(rows) >= kWorthwhileBytes && kEntriesPerLoss * losses.rows >= EntriesAround(rows);
    if (worthwhile) {
      database_.Compact(rows, rocksdb::BottommostLevelCompaction::kForceOptimized, closing_);
    }
    lock.lock();
    if (worthwhile) losses_.erase(table);
  }
}

uint64_t Reclaimer::EntriesAround(const Range& range) const {
  const rocksdb::Range keys(range.begin, range.end);
  rocksdb::TablePropertiesCollection files;
  database_.Require(database_.rocks().GetPropertiesOfTablesInRange(database_.FamilyOf(range.begin),
                                                                   &keys, 1, &files),
                    "reading");
  uint64_t entries = 0;
  for (const auto& [name, properties] : files) entries += properties->num_entries;
  return entries;
}

uint64_t Reclaimer::BytesIn(const Range& range) const {
  const rocksdb::Range keys(range.begin, range.end);
  uint64_t bytes = 0;
  database_.Require(
      database_.rocks().GetApproximateSizes(database_.FamilyOf(range.begin), &keys, 1, &bytes),
      "reading");
  return bytes;
}

}  // namespace roundel::store
