#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>

#include "node/store/store.h"

namespace roundel::store {

struct TreeNode;

// The Store of the simulator and of `roundel dev --in-memory`: deterministic, for one thread, with
// cursors, pins and forks that copy nothing. It plays the disk, so it outlives the nodes and loops
// that use it, with a Crash between lives.
class MemoryStore final : public Store {
 public:
  // `sync_time` says how long each sync takes. One runs at a time, and those who ask meanwhile
  // share the next.
  explicit MemoryStore(std::function<Duration()> sync_time = [] { return Duration(0); });

  // Cuts the power: keeps the synced writes and a prefix of the rest, which `random` picks, and
  // forgets the syncs that wait. Returns how many writes were lost.
  size_t Crash(uint64_t random);
  void set_congested(bool congested) { congested_ = congested; }
  // It is nearly full while its rows take more memory than this.
  void set_room(uint64_t bytes) { room_ = bytes; }
  // A store with the same rows, all synced, which another thread may use.
  std::unique_ptr<MemoryStore> Fork() const;

  std::optional<std::string> Get(std::string_view key) const override;
  std::unique_ptr<Cursor> Scan(Range range, Direction direction) const override;
  void Write(const Batch& batch) override;
  void Sync(Loop& loop, Loop::Work done) override;
  std::unique_ptr<Reader> Pin() const override;
  uint64_t sequence() const override { return synced_writes_ + states_.size() - 1; }
  uint32_t format() const override { return format_; }
  void RaiseFormat(uint32_t format) override { format_ = std::max(format_, format); }
  bool congested() const override { return congested_; }
  bool nearly_full() const override;
  std::map<std::string, uint64_t> Statistics() const override;

 private:
  struct Waiter {
    Loop* loop;
    Loop::Work done;
  };

  void StartSync();
  void FinishSync(size_t writes, size_t waiters);

  std::function<Duration()> sync_time_;
  // What is on disk, and then the state after each write since.
  std::deque<std::shared_ptr<const TreeNode>> states_;
  std::deque<Waiter> waiters_;
  uint64_t synced_writes_ = 0;
  uint64_t crashes_ = 0;
  uint64_t room_ = std::numeric_limits<uint64_t>::max();
  uint32_t format_ = 1;
  bool congested_ = false;
};

}  // namespace roundel::store
