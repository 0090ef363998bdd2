#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "router/ops/streams/bookmark.h"
#include "router/ops/streams/stream.h"

namespace roundel::router {

struct SubscribeResponse {
  Stream stream;
  // Of the shards that it is to read first.
  Bookmark bookmark;
};

struct RecordBatch {
  std::vector<StreamRecord> records;
  std::string position;
  // The stream is closed, and these are the last of its records.
  bool last = false;
};

// Long-polls the shards of a stream, and a closed one's children once it has read that to its end,
// for as long as its reader keeps up. It belongs to one loop. Make it with make_shared: its reads
// run in `tasks`, and keep it until they end.
class Subscription : public std::enable_shared_from_this<Subscription> {
 public:
  Subscription(Loop& loop, cluster::Proxy& proxy, TaskScope& tasks, SubscribeResponse start);

  // One call at a time. The first batch is empty, and so is one every second or two while there are
  // no records. A failure comes after the records that were read before it.
  Answer<RecordBatch> Next();
  // Starts no more reads, and has Next fail with `why`, which is not OK, without further records.
  void Stop(absl::Status why);

 private:
  struct Follower {
    ShardNumber shard;
    // After the pages that are buffered.
    uint64_t position = 0;
    // Its next page may well be a full one.
    bool behind = true;
  };
  struct BufferedPage {
    ShardNumber shard;
    wire::StreamPage page;
    uint64_t position_after = 0;
    size_t bytes = 0;
    // If the shard has split, and this is its last page: where its children start.
    std::vector<Follower> children;
  };

  void StartReads();
  static Task<> Read(std::shared_ptr<Subscription> self, Follower follower);
  void Follow(Stream later);
  void Accept(Follower follower, wire::StreamPage page);
  std::vector<Follower> ChildrenOf(const Follower& parent, const wire::StreamPage& last) const;
  bool has_news() const;
  void WakeReader();
  absl::StatusOr<RecordBatch> TakeBatch();

  Loop& loop_;
  cluster::Proxy& proxy_;
  TaskScope& tasks_;
  Stream stream_;
  Bookmark delivered_;
  Instant next_heartbeat_ = Instant::min();

  std::deque<Follower> waiting_;  // For room in the buffer, in turn.
  size_t open_shards_;
  std::deque<BufferedPage> buffer_;
  size_t buffered_bytes_ = 0;
  size_t reserved_bytes_ = 0;  // For the reads of followers that are behind.
  absl::Status failure_;
  Eventual<bool>* reader_ = nullptr;
};

}  // namespace roundel::router
