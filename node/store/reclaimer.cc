#include "node/store/reclaimer.h"

#include <utility>

namespace roundel::store {
namespace {

// Less than this is not worth a compaction.
constexpr uint64_t kWorthwhileBytes = 1 << 20;
constexpr Duration kGatheringTime = 1s;
// What is dropped for want of room waits for RocksDB's own compactions.
constexpr size_t kMaxWaitingRanges = 1 << 16;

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

void Reclaimer::Add(Range range) {
  const std::lock_guard lock(mu_);
  if (ranges_.empty()) wanted_.notify_one();
  if (ranges_.size() >= kMaxWaitingRanges) return;
  std::string& end = ranges_[std::move(range.begin)];
  end = std::max(end, range.end);
}

void Reclaimer::Run() {
  std::unique_lock lock(mu_);
  while (!closing_) {
    wanted_.wait(lock, [this] { return closing_ || !ranges_.empty(); });
    wanted_.wait_for(lock, kGatheringTime, [this] { return closing_.load(); });
    const std::map<std::string, std::string> ranges = std::exchange(ranges_, {});
    lock.unlock();
    for (const auto& [begin, end] : ranges) {
      if (!closing_) Compact(begin, end);
    }
    lock.lock();
  }
}

void Reclaimer::Compact(const std::string& begin, const std::string& end) {
  rocksdb::ColumnFamilyHandle* family = database_.FamilyOf(begin);
  const rocksdb::Range range(begin, end);
  uint64_t bytes = 0;
  database_.Require(database_.rocks().GetApproximateSizes(family, &range, 1, &bytes), "reading");
  if (bytes < kWorthwhileBytes) return;

  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  options.allow_write_stall = true;
  options.canceled = &closing_;
  // A failure of the disk reaches the database's listener.
  database_.rocks()
      .CompactRange(options, family, &range.start, &range.limit)
      .PermitUncheckedError();
}

}  // namespace roundel::store
