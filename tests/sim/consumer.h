#pragma once

#include <optional>
#include <string>
#include <vector>

#include "router/ops/operations.h"
#include "router/ops/streams/subscription.h"
#include "tests/sim/cluster.h"

namespace roundel::sim {

// The attribute that gives an item's time to live, in every table that has one.
inline constexpr const char* kExpiresAt = "expires_at";

// Follows every shard of a stream that has both images, from its oldest record. It finishes a shard
// before it asks for that shard's children.
class Consumer {
 public:
  // The cluster must be healthy.
  Consumer(Cluster& cluster, router::StreamName stream);

  // Reads a shard's next page, and says whether it had records. Polls may overlap.
  Task<absl::StatusOr<bool>> Poll(size_t shard, RouterHost& router, int64_t limit);
  // Reads all that there is.
  absl::Status CatchUp();
  // Catches up and replays the records. Each must follow from the item's last one, none may expire
  // an item before its time, and they must give exactly the table, which must be at rest.
  absl::Status CheckReplay();

  const router::StreamName& stream() const { return stream_; }
  // Those that it has found so far.
  size_t shards() const { return shards_.size(); }
  // Whether every shard is closed, and read to its end.
  bool finished() const;
  const std::vector<router::StreamRecord>& records() const { return records_; }

 private:
  struct Shard {
    std::string id;
    // Nothing once it has been read to its end.
    std::optional<std::string> iterator;
    bool children_found = false;
  };

  // Of a parent, or else those that have none.
  Task<absl::StatusOr<std::vector<Shard>>> FindShards(RouterHost& router,
                                                      std::optional<std::string> parent);

  Cluster& cluster_;
  router::StreamName stream_;
  std::vector<Shard> shards_;
  std::vector<router::StreamRecord> records_;
};

// Reads the same stream by subscriptions, each of which goes on from the last one's position.
class Subscriber {
 public:
  Subscriber(Cluster& cluster, const router::StreamName& stream);

  // Subscribes, and takes that many batches. It does nothing while an earlier call is under way.
  Task<absl::Status> Listen(int batches);
  // Catches up, and expects the consumer's records, in an order that replays as well.
  absl::Status CheckAgainst(const Consumer& consumer);

 private:
  Cluster& cluster_;
  v1::SubscribeRequest request_;
  bool listening_ = false;
  std::vector<router::StreamRecord> records_;
  TaskScope reads_;
};

}  // namespace roundel::sim
