#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "node/vector/distance.h"

namespace roundel::vector {

// Points in memory, and a graph in which a walk finds those near another: Malkov and Yashunin's
// HNSW. Each point has links to its neighbours at level 0. One in sixteen also has longer links at
// level 1, and so on, and a walk descends through the levels.
//
// Add and Remove are quick, and searches see them at once. Tend does the slow work later. Until
// then, searches measure each new point, and walk through the removed ones. They also measure each
// point that is *stranded*: so few links lead to it that a walk might not.
//
// The same calls always make the same graph. One thread at a time may use it.
class Graph {
 public:
  // Stands for a point from Add until Remove, and may then be given to another.
  using Slot = uint32_t;
  using Filter = absl::FunctionRef<bool(Slot)>;

  struct Neighbour {
    // A QuickDistance.
    double distance = 0;
    Slot slot = 0;

    auto operator<=>(const Neighbour&) const = default;
  };
  // Nearest first.
  using Neighbours = std::vector<Neighbour>;

  explicit Graph(item::Distance kind) : kind_(kind) {}

  // The low bits of `random` choose its level.
  Slot Add(Point point, uint64_t random);
  void Remove(Slot slot);
  // Links a new point, and goes on clearing out the removed ones. Says whether it had work to do.
  bool Tend();

  // Of the points that pass the filter, `count` that are almost surely the nearest. If it gives
  // fewer there may yet be others, since no walk is sure to reach every point.
  Neighbours Walk(const Point& query, size_t count, Filter wanted);
  // The nearest `count` of these, for certain.
  Neighbours Scan(const Point& query, size_t count, const std::vector<Slot>& slots);

  const Point& PointAt(Slot slot) const { return vertices_[slot].point; }
  size_t unlinked() const { return unlinked_.size(); }
  size_t stranded() const { return stranded_.size(); }
  // How many points take memory, which some that are removed still do.
  size_t held() const { return vertices_.size() - free_.size(); }
  // How many distances it has ever computed.
  uint64_t measurements() const { return measurements_; }

 private:
  // How many neighbours a point chooses at each level. At level 0 it may keep twice as many.
  static constexpr size_t kDegree = 16;
  using Links = absl::InlinedVector<Slot, (2 * kDegree) + 1>;

  // A removed point is condemned when a sweep begins, and is free when that ends.
  enum class State : uint8_t { kFree, kUnlinked, kLinked, kRemoved, kCondemned };

  struct Vertex {
    Point point;
    State state = State::kFree;
    // How many linked points have a link to it at level 0.
    uint32_t incoming = 0;
    Links bottom;
    std::vector<Links> upper;
  };

  // How many of the nearest points so far a walk keeps and follows. It keeps more than the least
  // while they are nearly as close as the last one that is asked for.
  struct Beam {
    size_t least = 0;
    size_t most = 0;
    size_t asked = 1;
  };

  Links& LinksOf(Slot slot, size_t level) {
    return level == 0 ? vertices_[slot].bottom : vertices_[slot].upper[level - 1];
  }
  size_t LevelOf(Slot slot) const { return vertices_[slot].upper.size(); }
  bool IsLinked(Slot slot) const { return vertices_[slot].state == State::kLinked; }
  Neighbour Measure(const Point& from, Slot to);

  // Where to begin at that level.
  Neighbours Descend(const Point& query, size_t level);
  Neighbours Explore(const Point& query, size_t level, const Neighbours& start, Beam beam,
                     Filter wanted);
  // How far from the query a point may be, and still be worth following.
  double Reach(const Point& query, const Neighbours& found, Beam beam) const;

  void Link(Slot slot);
  void Connect(Slot from, Slot to, size_t level);
  void CountIncoming(Slot slot, int change);
  // Up to `count` of the candidates, in different directions from the point they were measured
  // from.
  Neighbours Spread(Neighbours candidates, size_t count);
  void Prune(Slot slot, size_t level);

  void Sweep();
  void FinishSweep();
  void UnlinkAll();
  void Free(Slot slot);

  item::Distance kind_;
  std::vector<Vertex> vertices_;
  std::vector<Slot> free_;
  absl::btree_set<Slot> unlinked_;
  absl::btree_set<Slot> stranded_;
  // Where walks begin: a point of the highest level.
  std::optional<Slot> entry_;
  size_t linked_ = 0;
  // With the condemned.
  size_t removed_ = 0;
  // The next that the sweep will visit, if one is under way.
  std::optional<Slot> sweep_at_;
  double longest_ = 0;
  // For each slot, the last exploration that came to it.
  std::vector<uint32_t> visited_by_;
  uint32_t explorations_ = 0;
  uint64_t measurements_ = 0;
};

}  // namespace roundel::vector
