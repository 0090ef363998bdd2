#include "node/vector/graph.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <queue>
#include <span>
#include <utility>

namespace roundel::vector {
namespace {

// The widths of beams. Greed alone at the upper levels often ends in the wrong cluster.
constexpr size_t kDescentBeam = 8;
constexpr size_t kLinkBeam = 100;
constexpr size_t kLeastSearchBeam = 32;
constexpr size_t kMostSearchBeam = 800;
// A search has no setting for its effort. It goes on while it finds points that are no more than
// this much further than its last result, so it works hardest where distances differ least.
constexpr double kSlack = 0.16;

// A point with fewer is stranded, so links to it are kept while there is room.
constexpr uint32_t kLeastIncoming = 3;
constexpr size_t kLeastOutgoing = 8;
// A sweep costs about as much as linking every point, so it waits for one removal in this many.
constexpr size_t kLinkedPerRemoved = 4;

using Neighbour = Graph::Neighbour;
using Neighbours = Graph::Neighbours;

void KeepNearest(Neighbour candidate, size_t count, Neighbours& nearest) {
  if (nearest.size() == count && nearest.back() < candidate) return;
  nearest.insert(std::ranges::upper_bound(nearest, candidate), candidate);
  if (nearest.size() > count) nearest.pop_back();
}

// The processor fetches the rest by itself.
void Prefetch(const Point& point) {
  constexpr size_t kFloatsInLine = 16;
  const size_t end = std::min(point.values().size(), 4 * kFloatsInLine);
  for (size_t i = 0; i < end; i += kFloatsInLine) __builtin_prefetch(&point.values()[i]);
}

template <typename Container, typename Predicate>
void EraseFrom(Container& container, Predicate picked) {
  container.erase(std::remove_if(container.begin(), container.end(), picked), container.end());
}

}  // namespace

Graph::Slot Graph::Add(Point point, uint64_t random) {
  if (free_.empty()) {
    free_.push_back(static_cast<Slot>(vertices_.size()));
    vertices_.emplace_back();
    visited_by_.push_back(0);
  }
  const Slot slot = free_.back();
  free_.pop_back();
  longest_ = std::max(longest_, point.length());
  vertices_[slot].point = std::move(point);
  vertices_[slot].state = State::kUnlinked;
  vertices_[slot].upper.resize(std::countr_zero(static_cast<uint32_t>(random)) /
                               std::countr_zero(kDegree));
  unlinked_.insert(slot);
  return slot;
}

void Graph::Remove(Slot slot) {
  if (unlinked_.erase(slot) != 0) {
    Free(slot);
    return;
  }
  vertices_[slot].state = State::kRemoved;
  stranded_.erase(slot);
  for (const Slot other : vertices_[slot].bottom) CountIncoming(other, -1);
  --linked_;
  ++removed_;
}

void Graph::Free(Slot slot) {
  Vertex& vertex = vertices_[slot];
  vertex.point = {};
  vertex.state = State::kFree;
  vertex.incoming = 0;
  vertex.bottom.clear();
  vertex.upper.clear();
  free_.push_back(slot);
}

Neighbour Graph::Measure(const Point& from, Slot to) {
  ++measurements_;
  return {QuickDistance(kind_, from, PointAt(to)), to};
}

// Searching

Neighbours Graph::Scan(const Point& query, size_t count, const std::vector<Slot>& slots) {
  Neighbours nearest;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (i + 1 < slots.size()) Prefetch(PointAt(slots[i + 1]));
    KeepNearest(Measure(query, slots[i]), count, nearest);
  }
  return nearest;
}

Neighbours Graph::Walk(const Point& query, size_t count, Filter wanted) {
  const auto scan = [&](const absl::btree_set<Slot>& all) {
    std::vector<Slot> slots;
    std::ranges::copy_if(all, std::back_inserter(slots), wanted);
    return Scan(query, count, slots);
  };
  Neighbours nearest = scan(unlinked_);
  if (!entry_) return nearest;
  Neighbours start = Descend(query, 0);
  std::ranges::copy(scan(stranded_), std::back_inserter(start));
  const Beam beam{
      .least = count + kLeastSearchBeam, .most = count + kMostSearchBeam, .asked = count};
  const auto counts = [&](Slot slot) { return IsLinked(slot) && wanted(slot); };
  for (const Neighbour found : Explore(query, 0, start, beam, counts)) {
    KeepNearest(found, count, nearest);
  }
  return nearest;
}

Neighbours Graph::Descend(const Point& query, size_t level) {
  Neighbours start{Measure(query, *entry_)};
  for (size_t above = LevelOf(*entry_); above > level; --above) {
    start = Explore(query, above, start, {kDescentBeam, kDescentBeam}, [](Slot) { return true; });
  }
  return start;
}

// It walks through points that are not wanted, but does not count them.
Neighbours Graph::Explore(const Point& query, size_t level, const Neighbours& start, Beam beam,
                          Filter wanted) {
  if (++explorations_ == 0) {
    std::ranges::fill(visited_by_, 0);
    explorations_ = 1;
  }
  std::priority_queue<Neighbour, Neighbours, std::greater<>> frontier;
  Neighbours found;
  double reach = std::numeric_limits<double>::infinity();
  const auto meet = [&](Neighbour met) {
    if (met.distance >= reach) return;
    frontier.push(met);
    if (!wanted(met.slot)) return;
    KeepNearest(met, beam.most, found);
    reach = Reach(query, found, beam);
  };
  for (const Neighbour first : start) {
    if (std::exchange(visited_by_[first.slot], explorations_) != explorations_) meet(first);
  }
  while (!frontier.empty() && frontier.top().distance <= reach) {
    Links fresh;
    for (const Slot next : LinksOf(frontier.top().slot, level)) {
      if (std::exchange(visited_by_[next], explorations_) != explorations_) fresh.push_back(next);
    }
    frontier.pop();
    for (const Slot next : fresh) Prefetch(PointAt(next));
    for (const Slot next : fresh) meet(Measure(query, next));
  }
  return found;
}

double Graph::Reach(const Point& query, const Neighbours& found, Beam beam) const {
  if (found.size() < beam.least) return std::numeric_limits<double>::infinity();
  // No point can be nearer than this.
  const double floor = kind_ == item::Distance::kDotProduct ? -query.length() * longest_ : 0;
  const double last = found[beam.asked - 1].distance;
  const double reach = std::max(found[beam.least - 1].distance, last + (kSlack * (last - floor)));
  return found.size() < beam.most ? reach : std::min(reach, found.back().distance);
}

// Linking

bool Graph::Tend() {
  // So little of the graph is left that it is better to start afresh.
  if (removed_ > linked_) UnlinkAll();
  const bool links = !unlinked_.empty();
  if (links) {
    const Slot slot = *unlinked_.begin();
    unlinked_.erase(unlinked_.begin());
    vertices_[slot].state = State::kLinked;
    ++linked_;
    stranded_.insert(slot);
    Link(slot);
  }
  const bool sweeps = sweep_at_ || kLinkedPerRemoved * removed_ > linked_;
  if (sweeps) Sweep();
  return links || sweeps;
}

// It adds to the links that the point has, if any.
void Graph::Link(Slot slot) {
  if (!entry_) entry_ = slot;
  const Point& point = PointAt(slot);
  const auto is_other = [&](Slot other) { return other != slot && IsLinked(other); };
  const size_t top = std::min(LevelOf(slot), LevelOf(*entry_));
  Neighbours start = Descend(point, top);
  for (size_t level = top + 1; level-- > 0;) {
    Neighbours found = Explore(point, level, start, {kLinkBeam, kLinkBeam}, is_other);
    for (const Neighbour chosen : Spread(found, kDegree)) {
      Connect(slot, chosen.slot, level);
      Connect(chosen.slot, slot, level);
    }
    if (!found.empty()) start = std::move(found);
  }
  if (LevelOf(slot) > top) entry_ = slot;
}

void Graph::Connect(Slot from, Slot to, size_t level) {
  Links& links = LinksOf(from, level);
  if (std::ranges::count(links, to) != 0) return;
  links.push_back(to);
  if (level == 0) CountIncoming(to, 1);
  if (links.size() > 2 * kDegree) Prune(from, level);
}

void Graph::CountIncoming(Slot slot, int change) {
  uint32_t& incoming = vertices_[slot].incoming;
  const bool was_stranded = incoming < kLeastIncoming;
  incoming += change;
  if (!IsLinked(slot) || was_stranded == (incoming < kLeastIncoming)) return;
  if (was_stranded) {
    stranded_.erase(slot);
  } else {
    stranded_.insert(slot);
  }
}

// A candidate is passed over if it is better reached through one that is chosen. But a point in the
// middle of all, such as a vector of zeros, is nearer to each than any other is, and cannot link to
// them all. So while too few are chosen, the choice is made again among the rest. Of equal points
// only one is ever chosen.
Neighbours Graph::Spread(Neighbours candidates, size_t count) {
  Neighbours chosen;
  while (chosen.size() < kLeastOutgoing && !candidates.empty()) {
    const size_t earlier = chosen.size();
    for (const Neighbour candidate : std::exchange(candidates, {})) {
      if (chosen.size() == count) break;
      const Point& point = PointAt(candidate.slot);
      const auto is_twin = [&](Neighbour other) {
        return other.distance == candidate.distance && PointAt(other.slot) == point;
      };
      const auto shadows = [&](Neighbour other) {
        return Measure(point, other.slot).distance < candidate.distance;
      };
      if (std::ranges::any_of(chosen, is_twin)) continue;
      const bool shadowed = std::ranges::any_of(std::span(chosen).subspan(earlier), shadows);
      (shadowed ? candidates : chosen).push_back(candidate);
    }
    // It is another such point, and one is enough.
    if (earlier > 0 && chosen.size() == earlier + 1 && candidates.size() > count) chosen.pop_back();
  }
  return chosen;
}

void Graph::Prune(Slot slot, size_t level) {
  // With some room to spare, or the next link would call for all this again.
  constexpr size_t kKept = (2 * kDegree) - 4;
  Links& links = LinksOf(slot, level);
  Neighbours candidates;
  for (const Slot other : links) {
    if (level == 0) CountIncoming(other, -1);
    if (IsLinked(other)) candidates.push_back(Measure(PointAt(slot), other));
  }
  std::ranges::sort(candidates);
  links.clear();
  for (const Neighbour chosen : Spread(candidates, kKept)) links.push_back(chosen.slot);
  if (level > 0) return;
  for (const Neighbour candidate : candidates) {
    if (std::ranges::count(links, candidate.slot) == 0) {
      if (vertices_[candidate.slot].incoming >= kLeastIncoming || links.size() == 2 * kDegree) {
        continue;
      }
      links.push_back(candidate.slot);
    }
    CountIncoming(candidate.slot, 1);
  }
}

// Clearing out

// Each point is linked afresh, so the graph is as good after any number of changes as a new one.
void Graph::Sweep() {
  if (!sweep_at_) {
    for (Vertex& vertex : vertices_) {
      if (vertex.state == State::kRemoved) vertex.state = State::kCondemned;
    }
    sweep_at_ = 0;
  }
  const Slot slot = (*sweep_at_)++;
  // No new link is ever to a removed point, so in the end only the condemned lead to each other.
  if (vertices_[slot].state != State::kCondemned) {
    for (size_t level = 0; level <= LevelOf(slot); ++level) {
      EraseFrom(LinksOf(slot, level),
                [this](Slot other) { return vertices_[other].state == State::kCondemned; });
    }
  }
  if (IsLinked(slot)) Link(slot);
  if (*sweep_at_ == vertices_.size()) FinishSweep();
}

void Graph::FinishSweep() {
  sweep_at_.reset();
  entry_.reset();
  for (Slot slot = 0; slot < vertices_.size(); ++slot) {
    if (vertices_[slot].state == State::kCondemned) {
      Free(slot);
      --removed_;
    } else if (IsLinked(slot) && (!entry_ || LevelOf(slot) > LevelOf(*entry_))) {
      entry_ = slot;
    }
  }
}

void Graph::UnlinkAll() {
  for (Slot slot = 0; slot < vertices_.size(); ++slot) {
    Vertex& vertex = vertices_[slot];
    if (vertex.state == State::kRemoved || vertex.state == State::kCondemned) Free(slot);
    if (vertex.state != State::kLinked) continue;
    for (size_t level = 0; level <= LevelOf(slot); ++level) LinksOf(slot, level).clear();
    vertex.state = State::kUnlinked;
    vertex.incoming = 0;
    unlinked_.insert(slot);
  }
  stranded_.clear();
  entry_.reset();
  sweep_at_.reset();
  linked_ = removed_ = 0;
}

}  // namespace roundel::vector
