#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "node/store/keys.h"
#include "node/store/memory_store.h"
#include "tests/sim/world.h"

namespace roundel::sim {

// A store that can stall, fall behind and lie.
class Disk final : public store::Store {
 public:
  Disk(World& world, Duration slowest_sync)
      : world_(world),
        store_([&world, slowest_sync] { return world.Between(slowest_sync / 10, slowest_sync); }) {}

  // No sync begins while the disk is stalled.
  void set_stalled(bool stalled) {
    stalled_ = stalled;
    for (auto& [loop, done] : std::exchange(held_, {})) Sync(*loop, std::move(done));
  }
  // Then a prefetch takes 10 to 300 ms, and what it has read stays cached for 400.
  void set_slow_reads(bool slow) { slow_reads_ = slow; }
  void set_congested(bool congested) { store_.set_congested(congested); }
  void set_flushing(bool flushing) { flushing_ = flushing; }
  void set_nearly_full(bool nearly_full) { nearly_full_ = nearly_full; }
  // From now on it reports syncs that it has not made.
  void Lie() { lying_ = true; }

  uint64_t writes() const { return writes_; }
  // Reads that were slow and not cached: of items, and of the first partition's retry records.
  uint64_t waits() const { return waits_; }
  size_t unsynced() const { return store_.Statistics().at("unsynced_writes"); }
  // Loses that many of the last writes, or all that are not synced if those are fewer.
  void Crash(size_t lost) {
    held_.clear();
    store_.Crash(unsynced() - std::min(lost, unsynced()));
  }

  // Makes this new disk a copy of `original`, as a snapshot of its machine would be.
  void CopyFrom(const Disk& original) {
    store::Batch rows;
    for (const char keyspace : std::string_view("ilnprs")) {
      const store::Range all = store::Whole(static_cast<store::Keyspace>(keyspace));
      for (auto row = original.Scan(all, store::Direction::kForward); row->valid(); row->Next()) {
        rows.Put(row->key(), row->value());
      }
    }
    store_.Write(rows);
    Crash(0);
    RaiseFormat(original.format());
    sequence_before_ = original.sequence() - store_.sequence();
  }

  std::optional<std::string> Get(std::string_view key) const override {
    CountWait(key);
    return store_.Get(key);
  }
  std::unique_ptr<store::Cursor> Scan(store::Range range,
                                      store::Direction direction) const override {
    CountWait(range.begin);
    return store_.Scan(std::move(range), direction);
  }
  void Write(const store::Batch& batch) override {
    if (!batch.empty()) ++writes_;
    store_.Write(batch);
  }
  void Sync(Loop& loop, Loop::Work done) override {
    if (lying_) {
      loop.Post(std::move(done));
    } else if (stalled_) {
      held_.emplace_back(&loop, std::move(done));
    } else {
      store_.Sync(loop, std::move(done));
    }
  }
  std::unique_ptr<store::Reader> Pin() const override { return store_.Pin(); }
  bool ReadsAreSlow(Instant /*now*/) const override { return slow_reads_; }
  bool IsCached(const store::Read& read) const override {
    const auto found = cached_until_.find(StartOf(read));
    return found != cached_until_.end() && world_.now() < found->second;
  }
  void Prefetch(const store::Read& read, Loop& loop, Loop::Work done) override {
    loop.After(world_.Between(10ms, 300ms),
               [this, start = StartOf(read), done = std::move(done)]() mutable {
                 cached_until_[start] = world_.now() + 400ms;
                 done();
               });
  }
  uint64_t sequence() const override { return sequence_before_ + store_.sequence(); }
  uint32_t format() const override { return store_.format(); }
  void RaiseFormat(uint32_t format) override { store_.RaiseFormat(format); }
  bool congested() const override { return store_.congested(); }
  bool flushing() const override { return flushing_; }
  bool nearly_full() const override { return nearly_full_; }
  std::map<std::string, uint64_t> Statistics() const override { return store_.Statistics(); }

 private:
  static std::string StartOf(const store::Read& read) {
    const auto* rows = std::get_if<store::FirstRows>(&read);
    return rows != nullptr ? rows->range.begin : std::get<std::string>(read);
  }
  void CountWait(std::string_view key) const {
    const bool is_item = key.starts_with(static_cast<char>(store::Keyspace::kItem));
    const std::string retries = store::RetryPrefix({1});
    const bool is_retry =
        key.starts_with(retries) && key.size() > retries.size() + sizeof(uint64_t);
    if (slow_reads_ && (is_item || is_retry) && !IsCached(std::string(key))) ++waits_;
  }

  World& world_;
  store::MemoryStore store_;
  std::vector<std::pair<Loop*, Loop::Work>> held_;
  std::map<std::string, Instant> cached_until_;
  mutable uint64_t waits_ = 0;
  uint64_t writes_ = 0;
  uint64_t sequence_before_ = 0;
  bool stalled_ = false;
  bool slow_reads_ = false;
  bool flushing_ = false;
  bool nearly_full_ = false;
  bool lying_ = false;
};

}  // namespace roundel::sim
