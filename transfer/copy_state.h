// How far a copy has come, from which another run can go on.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "item/value.h"
#include "transfer/shard_frontier.h"

namespace roundel::transfer {

// It records nothing as done before the target has acknowledged it.
struct CopyState {
  struct Segment {
    bool operator==(const Segment&) const = default;

    // Of the last page that was written. Empty before the first.
    item::Item last_key;
    bool done = false;
  };

  static absl::StatusOr<CopyState> FromJson(std::string_view json);
  std::string ToJson() const;
  bool operator==(const CopyState&) const = default;

  // The target had no items when the copy began.
  bool began_empty = false;
  std::vector<Segment> segments;
  // How many items the segments have passed.
  uint64_t scanned = 0;
  // Empty unless the copy follows a stream.
  std::string stream_arn;
  ShardFrontier frontier;
  // The indexes that were taken off the target and are to be put back: each a serialised v1::Index,
  // by its name.
  std::map<std::string, std::string> removed_indexes;
};

// A copy's state, which is stored at each change. Any thread may call any method.
class Checkpoint {
 public:
  // Replaces what it stored before, whole or not at all.
  using Store = std::function<absl::Status(const std::string& json)>;

  Checkpoint(CopyState state, Store store) : state_(std::move(state)), store_(std::move(store)) {}

  CopyState state() const {
    const std::lock_guard lock(mutex_);
    return state_;
  }
  absl::Status Change(const std::function<void(CopyState& state)>& change) {
    const std::lock_guard lock(mutex_);
    change(state_);
    return store_(state_.ToJson());
  }

 private:
  mutable std::mutex mutex_;
  CopyState state_;  // Guarded by mutex_.
  Store store_;
};

}  // namespace roundel::transfer
