#include "ring/planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "ring/placement.h"

namespace roundel::ring {
namespace {

constexpr int kMaxIncoming = 4;

// Plans to the very end on a copy of the placement, and picks out the moves that can begin now.
class Planner {
 public:
  Planner(const std::vector<Host>& hosts, const std::vector<Group>& groups) {
    for (const Host& host : hosts) seats_.emplace(host.id, Seat{host, VirtualNodes(host.id)});
    for (const Group& group : groups) {
      const size_t index = drafts_.size();
      drafts_.push_back({.first = group.first, .busy = group.under_way.has_value()});
      for (const NodeId node : group.replicas) Shift(index, nullptr, Find(node));
      if (!group.under_way) continue;
      Seat* to = Find(group.under_way->to);
      Shift(index, Find(group.under_way->from), to);
      if (to != nullptr) ++to->incoming;
    }
  }

  std::vector<PlannedMove> Plan() && {
    for (size_t group = 0; group < drafts_.size(); ++group) Replace(group, Standing::kDead);
    for (size_t group = 0; group < drafts_.size(); ++group) Grow(group);
    for (size_t group = 0; group < drafts_.size(); ++group) Replace(group, Standing::kLeaving);
    const auto suspect = [](const auto& seat) { return seat.second.is(Standing::kSuspect); };
    if (std::ranges::none_of(seats_, suspect)) {
      for (size_t group = 0; group < drafts_.size(); ++group) SpreadOverZones(group);
      EvenOut();
    }
    return std::move(moves_);
  }

 private:
  struct Seat {
    bool is(Standing standing) const { return host.standing == standing; }
    size_t load() const { return groups.size(); }

    Host host;
    VirtualNodes points;
    std::set<size_t> groups;
    int incoming = 0;
  };

  struct Draft {
    Token first;
    std::vector<Seat*> seats;
    bool busy = false;
  };

  Seat* Find(NodeId node) { return node == NodeId{} ? nullptr : &seats_.at(node); }

  void Shift(size_t group, Seat* from, Seat* to) {
    if (from != nullptr) {
      std::erase(drafts_[group].seats, from);
      from->groups.erase(group);
    }
    if (to != nullptr) {
      drafts_[group].seats.push_back(to);
      to->groups.insert(group);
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
      return std::tuple(Crowding(group, seat, from), seat.load(),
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
      return std::pair(Crowding(group, *seat, seat), seat->load());
    });
    const int64_t crowding = Crowding(group, *from, from);
    Seat* to = crowding > 0 ? BestTaker(group, from) : nullptr;
    if (to != nullptr && Crowding(group, *to, from) < crowding) Decide(group, from, *to);
  }

  void EvenOut() {
    std::vector<Seat*> givers;
    std::vector<Seat*> takers;
    for (auto& [id, seat] : seats_) {
      if (seat.is(Standing::kSound) || seat.is(Standing::kFull)) givers.push_back(&seat);
      if (seat.is(Standing::kSound)) takers.push_back(&seat);
    }
    while (!givers.empty()) {
      Seat* giver = std::ranges::max(givers, {}, &Seat::load);
      std::ranges::stable_sort(takers, {}, &Seat::load);
      if (std::ranges::none_of(takers, [&](Seat* taker) { return GiveOne(*giver, *taker); })) {
        std::erase(givers, giver);
      }
    }
  }

  // Says whether there was a replica whose move makes the two more even, and crowds no zone.
  bool GiveOne(Seat& from, Seat& to) {
    if (from.load() < to.load() + 2) return false;
    const auto rank = [&](size_t group) {
      return std::pair(drafts_[group].busy, to.points.DistanceFrom(drafts_[group].first));
    };
    std::optional<size_t> best;
    for (const size_t group : from.groups) {
      const bool fits =
          !to.groups.contains(group) && Crowding(group, to, &from) <= Crowding(group, from, &from);
      if (fits && (!best || rank(group) < rank(*best))) best = group;
    }
    if (best) Decide(*best, &from, to);
    return best.has_value();
  }

  std::map<NodeId, Seat> seats_;
  std::vector<Draft> drafts_;
  std::vector<PlannedMove> moves_;
};

}  // namespace

std::vector<PlannedMove> PlanMoves(const std::vector<Host>& hosts,
                                   const std::vector<Group>& groups) {
  return Planner(hosts, groups).Plan();
}

bool SpreadLeaders(std::vector<Group>& groups) {
  std::map<NodeId, int> led;
  for (const Group& group : groups) ++led[group.replicas.front()];
  const auto lighten = [&](Group& group) {
    const auto idlest =
        std::ranges::min_element(group.replicas, {}, [&](NodeId node) { return led[node]; });
    if (led[group.replicas.front()] < led[*idlest] + 2) return false;
    --led[group.replicas.front()];
    ++led[*idlest];
    std::iter_swap(group.replicas.begin(), idlest);
    return true;
  };
  bool changed = false;
  while (std::ranges::count_if(groups, lighten) > 0) changed = true;
  return changed;
}

}  // namespace roundel::ring
