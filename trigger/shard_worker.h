// Takes one shard's records to the function, in order, for as long as its copy has the lease.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "client/client.h"
#include "transfer/storage.h"
#include "trigger/event.h"
#include "trigger/filter.h"
#include "trigger/function.h"
#include "trigger/lease.h"

namespace roundel::trigger {

// They mean what the flags of `roundel trigger run` do.
struct Settings {
  Function function;
  Duration function_timeout{};
  size_t concurrency = 1;
  size_t batch_size = 1;
  Duration batch_window{};
  std::vector<Filter> filters;
  bool bisect = false;
  std::optional<uint32_t> max_retries;
  std::optional<Duration> max_record_age;
  // Needed with either of those limits.
  std::shared_ptr<transfer::Storage> on_failure;
};

// Lets a number of calls be under way, and the others begin in turn. Any thread may use it.
class CallSlots {
 public:
  explicit CallSlots(size_t slots) : free_(slots) {}

  // False if it was stopped while it waited. Otherwise Return must follow.
  bool Take(const std::stop_token& stop);
  void Return();

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  // These two are guarded by mutex_.
  size_t free_;
  std::list<bool> waiting_;
};

// What the workers of one copy share.
struct Shared {
  client::Client& client;
  const v1::Trigger& trigger;
  const Settings& settings;
  CallSlots slots{settings.concurrency};
  // How long a worker waits after it has found no record.
  std::atomic<Duration> poll_interval{};
};

// The checkpoint passes a record only once the function has handled it, no filter has wanted it, or
// its notice is stored. Each checkpoint is saved before the next call begins, so a successor
// repeats one batch at most. For one thread.
class ShardWorker {
 public:
  ShardWorker(Shared& shared, const v1::ShardLease& granted, Lease& lease);

  // Returns once the shard is finished or the lease is not wanted. It waits out whatever may pass,
  // so an error is one that ends the copy.
  absl::Status Run();

 private:
  // Records that go to the function together. The first part begins with the first that is pending.
  struct Part {
    size_t count = 0;
    // Of the calls that reached the function.
    uint32_t failures = 0;
  };

  // Reads until a batch is due or the shard ends.
  absl::Status Gather();
  // Says whether more records are likely to be waiting.
  absl::StatusOr<bool> ReadPage();
  absl::Status OpenIterator();
  size_t CountOfBatch() const;

  absl::Status Deliver(size_t count);
  // Makes one attempt at the last of `parts`, and leaves in it what is still to be done.
  absl::Status Attempt(std::vector<Part>& parts);
  // Nothing if the lease ended it, or kept it from beginning.
  std::optional<Invocation> Invoke(Batch batch);
  size_t CountTooOld(size_t count) const;
  // Takes that many records off the part, once their notice is stored.
  absl::Status GiveUp(size_t count, bool too_old, Part& part);
  void Drop(size_t count, Part& part);

  void NoteError(const absl::Status& error);
  // Saves the checkpoint, if it has changed.
  absl::Status Save();
  // Fails unless a failed call of the cluster may be repeated, and pauses if it may.
  absl::Status Outlast(const absl::Status& failure);
  void PauseAfterFailure();

  Shared& shared_;
  const Settings& settings_;
  const uint64_t lease_id_;
  Lease& lease_;
  v1::Checkpoint checkpoint_;
  std::string saved_;

  // Those that have been read and that a filter wants.
  std::vector<Record> pending_;
  // After all that have been read.
  uint64_t read_position_;
  // Empty if one has to be asked for.
  std::string iterator_;
  bool read_to_end_ = false;
  Duration pause_{};
};

}  // namespace roundel::trigger
