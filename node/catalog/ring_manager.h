#pragma once

#include <map>
#include <optional>
#include <set>

#include "cluster/catalog.h"
#include "node/catalog/load_tracker.h"
#include "node/replica/leadership.h"

namespace roundel::node {

// Looks after the ring while this node leads the catalog. From the nodes' reports and their
// silences it admits members, declares them slow or dead and lets them go, it begins and cancels
// moves, it begins splits, and it ends an upgrade.
class RingManager {
 public:
  void Hear(const wire::NodeReport& report, const cluster::Catalog& catalog);
  // Something has changed that may allow another move.
  void ReviewSoon() { review_due_ = true; }
  void ReviewWithinASecond() { at_rest_ = false; }
  // Every 50 ms.
  void Tick(Leadership& leadership);

 private:
  struct News {
    // Absent until the node has reported to this leader.
    std::optional<wire::Member> report;
    // Counted in ticks, so that a pause of this node is not taken for the others' silence.
    Duration silence{};
    Duration lateness{};
    // For how long it has been far later than the others, or has not. One of the two is zero.
    Duration slow_for{};
    Duration prompt_for{};
  };

  // A node that a move has filled up is given no other for a while, twice as long each time.
  struct Cooldown {
    Duration length{};
    Duration left{};
  };

  // The last move that this leader has begun for a group.
  struct Attempt {
    uint64_t newcomer = 0;
    // Counts from when it is found to have been cancelled.
    std::optional<Duration> pause_left;
  };

  // The last split that this leader has begun for a partition.
  struct SplitAttempt {
    uint64_t last_token = 0;
    Duration age{};
  };

  // Whether a review could come out otherwise than the last, though nobody has asked for one.
  bool MayHaveWork();
  bool IsFarBehind(NodeId node) const;
  void Admit(wire::Cluster& cluster);
  void UpdateMembers(wire::Cluster& cluster);
  void CancelHopelessMoves(wire::Cluster& cluster);
  void DismissEmptyMembers(wire::Cluster& cluster);
  void BeginCooldown(NodeId node);
  bool PausesAfterCancelledMove(const wire::Partition& group);
  void BeginSplits(const cluster::Loads& loads, const std::set<NodeId>& suspects,
                   wire::Cluster& cluster);
  void BeginMoves(const cluster::Loads& loads, const std::set<NodeId>& suspects,
                  wire::Cluster& cluster);
  std::set<NodeId> Suspects() const;

  std::map<NodeId, News> news_;
  std::map<NodeId, Cooldown> cooldowns_;
  std::map<PartitionId, Attempt> attempts_;
  std::map<PartitionId, SplitAttempt> splits_;
  LoadTracker loads_;
  uint64_t ticks_ = 0;
  bool review_due_ = true;
  // The last review changed nothing, and left nothing under way.
  bool at_rest_ = false;
};

}  // namespace roundel::node
