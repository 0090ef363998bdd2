#include "node/replica/clocks.h"

#include <algorithm>
#include <functional>

namespace roundel::node {
namespace {

// A clock that was wrong may have been set right since, and must not side with the next wrong one.
constexpr Duration kReadingLastsFor = 10s;
// Readings are behind by the time that they took to arrive, so a right clock seems a little ahead.
constexpr Duration kPlausibleLead = 5s;
constexpr Duration kHistoryLead = 100ms;
constexpr Duration kLongestBurst = 500ms;

}  // namespace

void Clocks::Hear(NodeId node, std::optional<WallTime> reading, Instant at) {
  Reading& last = readings_[node];
  // Believing one that the network has held up would date writes too early. Those come in a burst,
  // whereas a clock that was set back goes on saying so.
  if (reading && last.time && at - last.at < kReadingLastsFor) {
    const Duration behind = *last.time + (at - last.at) - *reading;
    if (behind > kHistoryLead && behind < kReadingLastsFor) {
      if (!last.doubted_at) last.doubted_at = at;
      if (at - *last.doubted_at < kLongestBurst) return;
    }
  }
  last = {reading, at};
}

std::optional<WallTime> Clocks::MajorityTime(const wire::Partition& group) const {
  const Times times = TimesOf(group, loop_.WallClock());
  const size_t minority = group.replicas_size() / 2;
  if (times.size() <= minority) return std::nullopt;
  return times[minority];
}

// Of two clocks that differ it takes the later, since the third may return and side with it.
WallTime Clocks::Stamp(const wire::Partition& group) const {
  const WallTime own = loop_.WallClock();
  const Times times = TimesOf(group, own);
  if (times.empty()) return own;
  const WallTime middle = times[(times.size() - 1) / 2];
  return std::clamp(own, middle, middle + kPlausibleLead);
}

std::optional<WallTime> Clocks::HistoryTime(const wire::Partition& group) const {
  const std::optional<WallTime> majority = MajorityTime(group);
  if (!majority) return std::nullopt;
  return std::clamp(loop_.WallClock(), *majority, *majority + kHistoryLead);
}

Duration Clocks::Skew() const {
  const WallTime own = loop_.WallClock();
  Times times{own};
  for (const auto& [node, reading] : readings_) AddTimeOf(node, own, times);
  std::ranges::sort(times);
  return own - times[times.size() / 2];
}

void Clocks::AddTimeOf(NodeId node, WallTime own, Times& times) const {
  if (node == self_) {
    times.push_back(own);
  } else if (const auto found = readings_.find(node); found != readings_.end()) {
    const Reading& reading = found->second;
    const Duration age = loop_.Now() - reading.at;
    if (age < kReadingLastsFor) times.push_back(reading.time ? *reading.time + age : own);
  }
}

Clocks::Times Clocks::TimesOf(const wire::Partition& group, WallTime own) const {
  Times times;
  for (const wire::Placement& replica : group.replicas()) AddTimeOf({replica.node()}, own, times);
  std::ranges::sort(times, std::greater());
  return times;
}

}  // namespace roundel::node
