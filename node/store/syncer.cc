#include "node/store/syncer.h"

#include <rocksdb/db.h>

#include <utility>

#include "base/threads.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

// After a power cut, damage to the writes of this last stretch would pass for a torn tail. Syncing
// the record of what is synced every time would double the syncs.
constexpr Duration kPersistSyncedEvery = 1s;

}  // namespace

Syncer::Syncer(rocksdb::DB& rocks, DataFolder& folder)
    : rocks_(rocks),
      folder_(folder),
      synced_(rocks.GetLatestSequenceNumber()),
      thread_([this] { Run(); }) {}

Syncer::~Syncer() {
  {
    const std::lock_guard lock(mu_);
    closing_ = true;
  }
  wanted_.notify_one();
  thread_.join();
}

void Syncer::Request(Loop& loop, Loop::Work done) {
  {
    const std::lock_guard lock(mu_);
    waiters_.push_back({&loop, std::move(done)});
  }
  wanted_.notify_one();
}

void Syncer::Run() {
  WakeWithoutPreempting();
  Instant persisted = std::chrono::steady_clock::now();
  std::vector<Waiter> waiters;
  for (bool open = true; open; waiters.clear()) {
    open = TakeWaiters(waiters);
    SyncLog();
    for (Waiter& waiter : waiters) waiter.loop->Post(std::move(waiter.done));

    const Instant now = std::chrono::steady_clock::now();
    if (!open || now - persisted >= kPersistSyncedEvery) {
      Require(folder_.PersistSynced(), "syncing");
      persisted = now;
    }
  }
}

// Returns false if these are the last.
bool Syncer::TakeWaiters(std::vector<Waiter>& taken) {
  std::unique_lock lock(mu_);
  wanted_.wait(lock, [this] { return closing_ || !waiters_.empty(); });
  taken.swap(waiters_);
  return !closing_;
}

void Syncer::SyncLog() {
  const uint64_t written = rocks_.GetLatestSequenceNumber();
  if (written == synced_) return;
  Require(rocks_.SyncWAL(), "syncing");
  Require(folder_.AdvanceSynced(written), "writing to");
  synced_ = written;
  ++syncs_;
}

}  // namespace roundel::store
