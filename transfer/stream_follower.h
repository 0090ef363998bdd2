#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/time.h"
#include "transfer/copy_state.h"
#include "transfer/source_stream.h"
#include "transfer/source_table.h"
#include "transfer/target_table.h"

namespace roundel::transfer {

enum class FollowUntil : uint8_t {
  kStopped,
  // No change has come for a moment, and the target's indexes can be read.
  kCaughtUp,
  // The stream has been turned off and read to its end, and the target's indexes can be read.
  kStreamOff,
};

struct FollowStatus {
  // Every change that is older than this has been applied. Absent while that is not known.
  std::optional<Duration> lag;
  // These two are of this run.
  uint64_t changes = 0;
  Duration quiet_for{};
  bool indexes_ready = false;
};

// Applies a source's stream to the target.
//
// Its place in the stream is fixed before the scan begins, and it applies the records after the
// scan ends. Each record replaces or deletes a whole item, so whatever the scan saw of an item that
// changed meanwhile, the item's last record leaves it right. For the same reason, records can be
// applied again after a kill.
//
// For one thread.
class StreamFollower {
 public:
  using Report = std::function<void(const FollowStatus& status)>;

  StreamFollower(const SourceOptions& source, const SourceDescription& description,
                 TargetTable& target, Checkpoint& checkpoint, size_t parallel);

  // A place in the stream with no change behind it that a scan which begins now could miss.
  absl::StatusOr<ShardFrontier> FindStart();
  // Fails unless the stream still has every record ahead of the checkpoint.
  absl::Status CheckPlace();
  // Goes on from the checkpoint, and waits out outages if the source's patience allows retries.
  absl::Status Follow(FollowUntil until, const Report& report);

 private:
  // One thread's.
  struct Connections {
    SourceTable table;
    SourceStream stream;
  };

  // What is known of a shard of the frontier besides its position.
  struct Cursor {
    // Empty if one has to be asked for.
    std::string iterator;
    // The shard's records up to this time have been applied.
    std::optional<WallTime> reached;
    size_t empty_pages = 0;
  };

  using ShardWork = std::function<absl::Status(const std::string& shard, Connections& connections,
                                               const std::stop_token& stop)>;

  // Each call has its shard's entries of frontier_ and cursors_ to itself.
  absl::Status ForEachUnendedShard(const ShardWork& work);
  absl::Status SkipToEnd(const std::string& shard, SourceStream& stream,
                         const std::stop_token& stop);
  absl::Status OpenIterator(const std::string& shard, SourceStream& stream,
                            const std::stop_token& stop);
  absl::Status ReadShard(const std::string& shard, Connections& connections,
                         const std::stop_token& stop);
  absl::Status Apply(std::vector<SourceRecord> records, SourceTable& table,
                     const std::stop_token& stop);
  // Checks that neither table nor the stream has been replaced, and advances the frontier.
  absl::Status Survey();
  // Reads each shard once. Returns whether the copy is to end.
  absl::StatusOr<bool> Pass(FollowUntil until);
  std::optional<WallTime> Reached() const;
  // Whether every shard has been read to a moment some time after the last change.
  bool IsQuiet() const;
  // Adds the remedy if the status says that records are gone.
  absl::Status ExplainLoss(const absl::Status& status) const;

  const std::string source_identity_;
  const std::string stream_arn_;
  const bool retry_;
  TargetTable& target_;
  Checkpoint& checkpoint_;
  std::vector<Connections> connections_;

  ShardFrontier frontier_;
  ShardFrontier stored_frontier_;
  std::map<std::string, Cursor> cursors_;
  bool stream_off_ = false;
  Instant surveyed_;
  WallTime last_change_;
  FollowStatus status_;
  std::atomic<uint64_t> changes_ = 0;
  // Some shard had more to give than one pass took.
  std::atomic<bool> behind_ = false;
};

}  // namespace roundel::transfer
