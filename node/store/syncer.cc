#include "node/store/syncer.h"

#include <rocksdb/db.h>

#include <utility>

#include "base/threads.h"
#include "node/store/rocks_status.h"

namespace roundel::store {
namespace {

// After a power cut, damage to the writes of this last stretch would pass for a torn tail. Syncing
// the record of what is synced every time would double the syncs.
constexpr Duration kPersistSyncedWithin = 1s;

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
  // A higher priority would shrink its batches, and lose up to a tenth of the puts.
  WakeWithoutPreempting();
  std::vector<Waiter> waiters;
  for (bool open = true; open; waiters.clear()) {
    open = TakeWaiters(waiters);
    if (!waiters.empty() || !open) SyncLog();
    for (Waiter& waiter : waiters) waiter.loop->Post(std::move(waiter.done));

    if (persist_at_ && (!open || std::chrono::steady_clock::now() >= *persist_at_)) {
      Require(folder_.PersistSynced(), "syncing");
      persist_at_.reset();
    }
  }
}

// Returns false if these are the last. There may be none, when it is time to persist.
bool Syncer::TakeWaiters(std::vector<Waiter>& taken) {
  std::unique_lock lock(mu_);
  const auto is_wanted = [this] { return closing_ || !waiters_.empty(); };
  if (persist_at_) {
    wanted_.wait_until(lock, *persist_at_, is_wanted);
  } else {
    wanted_.wait(lock, is_wanted);
  }
  taken.swap(waiters_);
  return !closing_;
}

void Syncer::SyncLog() {
  // Read first, since writes that arrive during the sync may not be in it.
  const uint64_t written = rocks_.GetLatestSequenceNumber();
  if (written == synced_) return;
  Require(rocks_.SyncWAL(), "syncing");
  // Recovery must reach this far. That is how it tells a log that lost its end from a torn write.
  Require(folder_.AdvanceSynced(written), "writing to");
  synced_ = written;
  if (!persist_at_) persist_at_ = std::chrono::steady_clock::now() + kPersistSyncedWithin;
  ++syncs_;
}

}  // namespace roundel::store
