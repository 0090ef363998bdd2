#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <optional>

#include "base/id.h"
#include "base/loop.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::node {

// The time of day as a group's replicas have it, so that one wrong clock deletes nothing. It
// belongs to one loop.
class Clocks {
 public:
  Clocks(NodeId self, const Loop& loop) : self_(self), loop_(loop) {}

  // The node's clock showed `reading` no later than `at`. Without one, it is taken to agree with
  // this node's.
  void Hear(NodeId node, std::optional<WallTime> reading, Instant at);

  // What a majority's clocks have reached, by which things expire. Nothing if too few are known.
  std::optional<WallTime> MajorityTime(const wire::Partition& group) const;
  // What to stamp a record with: this node's time, unless the others show that to be wrong. It is
  // never below MajorityTime, nor so far above it that the record would outstay its retention.
  WallTime Stamp(const wire::Partition& group) const;
  // The time of tables' histories. It is this node's, unless that is below MajorityTime or more
  // than a moment above it, so one wrong clock can barely drag it.
  std::optional<WallTime> HistoryTime(const wire::Partition& group) const;
  // How far this node's clock is ahead of the middle one of all that are known.
  Duration Skew() const;

 private:
  struct Reading {
    std::optional<WallTime> time;
    Instant at;
    // When a later reading first fell behind it.
    std::optional<Instant> doubted_at;
  };
  using Times = absl::InlinedVector<WallTime, 4>;

  void AddTimeOf(NodeId node, WallTime own, Times& times) const;
  // Those that are known, latest first.
  Times TimesOf(const wire::Partition& group, WallTime own) const;

  NodeId self_;
  const Loop& loop_;
  absl::flat_hash_map<NodeId, Reading> readings_;
};

}  // namespace roundel::node
