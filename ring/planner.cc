#include "ring/planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ring/placement.h"

namespace roundel::ring {
namespace {

constexpr int kMaxIncoming = 4;

using Measure = int64_t Weight::*;

// How uneven hosts may stay, and which groups matter to their load. Sizes and loads never stand
// still, so without some tolerance replicas would move for ever.
class Tolerance {
 public:
  Tolerance(const std::vector<Group>& groups, size_t hosts) {
    Weight total{.size = 0};
    for (const Group& group : groups) {
      total.size += group.weight.size - 1;
      total.load += group.weight.load;
    }
    const int64_t count = std::max<int64_t>(static_cast<int64_t>(hosts), 1);
    mean_ = {total.size / count, total.load / count};
  }

  bool IsHot(const Weight& weight) const { return weight.load > mean_.load / 8; }

  // Whether to shift `weight` between two hosts that differ by `gap`, when each group counts on
  // `copies` hosts.
  bool IsWorthShifting(const Weight& weight, Measure measure, int64_t gap, int64_t copies) const {
    if (measure == &Weight::size) return gap > weight.size && gap > copies * mean_.size / 10;
    const int64_t slack = copies * mean_.load / 10;
    return IsHot(weight) && gap > weight.load + slack && gap > 2 * slack;
  }

 private:
  // For each host, without what a group weighs for being there.
  Weight mean_;
};

// Plans ahead on a copy of the placement, and picks out the moves that can begin now.
class Planner {
 public:
  Planner(const std::vector<Host>& hosts, const std::vector<Group>& groups)
      : tolerance_(groups, hosts.size()) {
    for (const Host& host : hosts) seats_.emplace(host.id, Seat{host, VirtualNodes(host.id)});
    for (const Group& group : groups) {
      const size_t index = drafts_.size();
      drafts_.push_back(
          {.first = group.first, .weight = group.weight, .busy = group.under_way.has_value()});
      for (const NodeId node : group.replicas) Shift(index, nullptr, Find(node));
      if (!group.under_way) continue;
      Seat* to = Find(group.under_way->to);
      Shift(index, Find(group.under_way->from), to);
      if (to != nullptr) ++to->incoming;
    }
  }

  std::vector<PlannedMove> Plan(bool even_out) && {
    for (size_t group = 0; group < drafts_.size(); ++group) Replace(group, Standing::kDead);
    for (size_t group = 0; group < drafts_.size(); ++group) Grow(group);
    for (size_t group = 0; group < drafts_.size(); ++group) Replace(group, Standing::kLeaving);
    const auto suspect = [](const auto& seat) { return seat.second.is(Standing::kSuspect); };
    if (even_out && std::ranges::none_of(seats_, suspect)) {
      for (size_t group = 0; group < drafts_.size(); ++group) SpreadOverZones(group);
      EvenOut(&Weight::load);
      EvenOut(&Weight::size);
    }
    return std::move(moves_);
  }

 private:
  struct Seat {
    bool is(Standing standing) const { return host.standing == standing; }

    Host host;
    VirtualNodes points;
    std::set<size_t> groups;
    Weight weight{.size = 0};
    int incoming = 0;
  };

  struct Draft {
    Token first;
    Weight weight;
    std::vector<Seat*> seats;
    bool busy = false;
  };

  Seat* Find(NodeId node) { return node == NodeId{} ? nullptr : &seats_.at(node); }

  void Shift(size_t group, Seat* from, Seat* to) {
    const Weight& weight = drafts_[group].weight;
    if (from != nullptr) {
      std::erase(drafts_[group].seats, from);
      from->groups.erase(group);
      from->weight = {from->weight.size - weight.size, from->weight.load - weight.load};
    }
    if (to != nullptr) {
      drafts_[group].seats.push_back(to);
      to->groups.insert(group);
      to->weight = {to->weight.size + weight.size, to->weight.load + weight.load};
    }
  }

  void Decide(size_t group, Seat* from, Seat& to) {
    Shift(group, from, &to);
    if (std::exchange(drafts_[group].busy, true) || to.incoming >= kMaxIncoming) return;
    ++to.incoming;
    moves_.push_back({group, {from != nullptr ? from->host.id : NodeId{}, to.host.id}});
  }

  // How many of the group's replicas, other than the one at `from`, are in the zone of `seat`.
  int64_t Crowding(size_t group, const Seat& seat, const Seat* from) const {
    return std::ranges::count_if(drafts_[group].seats, [&](const Seat* other) {
      return other != from && !seat.host.zone.empty() && other->host.zone == seat.host.zone;
    });
  }

  // Null if no host can take a replica of the group.
  Seat* BestTaker(size_t group, const Seat* from) {
    const auto rank = [&](const Seat& seat) {
      return std::tuple(Crowding(group, seat, from), seat.weight.size,
                        seat.points.DistanceFrom(drafts_[group].first));
    };
    Seat* best = nullptr;
    for (auto& [id, seat] : seats_) {
      if (!seat.is(Standing::kSound) || seat.groups.contains(group)) continue;
      if (best == nullptr || rank(seat) < rank(*best)) best = &seat;
    }
    return best;
  }

  void Replace(size_t group, Standing standing) {
    for (Seat* from : std::vector(drafts_[group].seats)) {
      if (!from->is(standing)) continue;
      if (Seat* to = BestTaker(group, from)) Decide(group, from, *to);
    }
  }

  void Grow(size_t group) {
    while (drafts_[group].seats.size() < kReplicas) {
      Seat* to = BestTaker(group, nullptr);
      if (to == nullptr) return;
      Decide(group, nullptr, *to);
    }
  }

  void SpreadOverZones(size_t group) {
    Seat* from = std::ranges::max(drafts_[group].seats, {}, [&](const Seat* seat) {
      return std::pair(Crowding(group, *seat, seat), seat->weight.size);
    });
    const int64_t crowding = Crowding(group, *from, from);
    Seat* to = crowding > 0 ? BestTaker(group, from) : nullptr;
    if (to != nullptr && Crowding(group, *to, from) < crowding) Decide(group, from, *to);
  }

  void EvenOut(Measure measure) {
    const auto weight = [measure](const Seat* seat) { return seat->weight.*measure; };
    std::vector<Seat*> givers;
    std::vector<Seat*> takers;
    for (auto& [id, seat] : seats_) {
      if (seat.is(Standing::kSound) || seat.is(Standing::kFull)) givers.push_back(&seat);
      if (seat.is(Standing::kSound)) takers.push_back(&seat);
    }
    // Each move takes a search, and those far beyond the few that can begin tell nothing more.
    for (size_t left = 2 * seats_.size() * kMaxIncoming; left > 0 && !givers.empty();) {
      Seat* giver = std::ranges::max(givers, {}, weight);
      std::ranges::stable_sort(takers, {}, weight);
      const auto takes = [&](Seat* taker) { return GiveOne(*giver, *taker, measure); };
      if (std::ranges::any_of(takers, takes)) {
        --left;
      } else {
        std::erase(givers, giver);
      }
    }
  }

  // Says whether there was a replica whose move makes the two more even, and crowds no zone.
  bool GiveOne(Seat& from, Seat& to, Measure measure) {
    const int64_t gap = from.weight.*measure - to.weight.*measure;
    if (gap < 2) return false;
    const auto rank = [&](size_t group) {
      const Draft& draft = drafts_[group];
      const int64_t gap_left = std::abs(gap - (2 * (draft.weight.*measure)));
      return std::tuple(draft.busy, gap_left, to.points.DistanceFrom(draft.first));
    };
    const auto fits = [&](size_t group) {
      const Weight& weight = drafts_[group].weight;
      // Or evening out the load would bring it back.
      if (tolerance_.IsHot(weight) && to.weight.load + weight.load > from.weight.load) return false;
      return tolerance_.IsWorthShifting(weight, measure, gap, kReplicas) &&
             !to.groups.contains(group) &&
             Crowding(group, to, &from) <= Crowding(group, from, &from);
    };
    std::optional<size_t> best;
    for (const size_t group : from.groups) {
      if (fits(group) && (!best || rank(group) < rank(*best))) best = group;
    }
    if (best) Decide(*best, &from, to);
    return best.has_value();
  }

  Tolerance tolerance_;
  std::map<NodeId, Seat> seats_;
  std::vector<Draft> drafts_;
  std::vector<PlannedMove> moves_;
};

}  // namespace

std::vector<PlannedMove> PlanMoves(const std::vector<Host>& hosts, const std::vector<Group>& groups,
                                   bool even_out) {
  return Planner(hosts, groups).Plan(even_out);
}

bool SpreadLeaders(std::vector<Group>& groups) {
  // Here a group's size is always one.
  std::map<NodeId, Weight> led;
  const auto count = [&](const Group& group, int64_t times) {
    Weight& sum = led[group.replicas.front()];
    sum = {sum.size + times, sum.load + (times * group.weight.load)};
  };
  for (const Group& group : groups) {
    for (const NodeId node : group.replicas) led.try_emplace(node, Weight{.size = 0});
    count(group, 1);
  }
  const Tolerance tolerance(groups, led.size());

  bool changed = false;
  for (const Measure measure : {&Weight::load, &Weight::size}) {
    const auto lighten = [&](Group& group) {
      const auto weight = [&](NodeId node) { return led[node].*measure; };
      const auto idlest = std::ranges::min_element(group.replicas, {}, weight);
      const int64_t gap = weight(group.replicas.front()) - weight(*idlest);
      const bool worth = measure == &Weight::load
                             ? tolerance.IsWorthShifting(group.weight, measure, gap, 1)
                             : gap > 1 && !tolerance.IsHot(group.weight);
      if (!worth) return false;
      count(group, -1);
      std::iter_swap(group.replicas.begin(), idlest);
      count(group, 1);
      return true;
    };
    while (std::ranges::count_if(groups, lighten) > 0) changed = true;
  }
  return changed;
}

std::vector<PlannedSplit> PlanSplits(const std::vector<Group>& groups, size_t splitting,
                                     size_t loops) {
  // One loop serves many times this, so less is not worth a partition that lasts for ever.
  constexpr int64_t kLeastLoad = 500;
  // Load that wanders from key to key would leave a trail of partitions.
  constexpr size_t kMostPerLoopForLoad = 32;

  std::vector<size_t> free;
  Weight total{.size = 0};
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!groups[i].under_way && groups[i].first < groups[i].last) free.push_back(i);
    total = {total.size + groups[i].weight.size - 1, total.load + groups[i].weight.load};
  }
  std::vector<PlannedSplit> splits;
  // Takes those of the greatest `amount`, above `floor`, until there would be `most` partitions.
  const auto take = [&](auto amount, auto floor, size_t most, bool by_load) {
    std::ranges::stable_sort(free, {}, amount);
    for (; !free.empty() && amount(free.back()) > floor &&
           groups.size() + splitting + splits.size() < std::min(most, kMostPartitions);
         free.pop_back()) {
      splits.push_back({free.back(), by_load});
    }
  };
  take([&](size_t i) { return groups[i].weight.size; }, kSplitWeight - 1, kMostPartitions, false);
  if (loops > 1) {
    // Half of a loop's share, so that the parts can be dealt out evenly.
    const int64_t too_much = std::max(total.load / static_cast<int64_t>(2 * loops), kLeastLoad);
    const size_t most = (kMostPerLoopForLoad * loops) + (4 * total.size / kSplitWeight);
    take([&](size_t i) { return groups[i].weight.load; }, too_much, most, true);
  }
  take([&](size_t i) { return groups[i].last.value - groups[i].first.value; }, uint64_t{0}, loops,
       false);
  return splits;
}

}  // namespace roundel::ring
