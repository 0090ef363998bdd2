#include "node/catalog/load_tracker.h"

#include <cmath>
#include <utility>

namespace roundel::node {
namespace {

// Capacity units a second, in the whole cluster.
constexpr uint64_t kBusyLoad = 1000;
constexpr int kBusyAfterSeconds = 4;
constexpr double kWeightOfLastSecond = 0.25;
// An idle partition reports every five.
constexpr int kSecondsToHearOfAll = 7;

}  // namespace

void LoadTracker::Hear(const wire::PartitionLoad& load) {
  const auto [found, added] = partitions_.try_emplace({load.partition()});
  auto& [latest, average] = found->second;
  const bool new_range = added || load.last_token() != latest.last_token();
  if (new_range) average = static_cast<double>(load.units_per_second());
  news_ = news_ || new_range || load.bytes() != latest.bytes();
  latest = load;
}

bool LoadTracker::Advance() {
  uint64_t total = 0;
  for (auto& [id, figures] : partitions_) {
    const auto units = static_cast<double>(figures.latest.units_per_second());
    figures.average += kWeightOfLastSecond * (units - figures.average);
    total += figures.latest.units_per_second();
  }
  const bool was_busy = busy_seconds_ > 0;
  busy_seconds_ = total >= kBusyLoad ? busy_seconds_ + 1 : 0;
  ++seconds_;
  return std::exchange(news_, false) || was_busy || seconds_ <= kSecondsToHearOfAll;
}

cluster::Loads LoadTracker::Loads() const {
  cluster::Loads loads;
  for (const auto& [id, figures] : partitions_) {
    wire::PartitionLoad& load = loads.emplace_hint(loads.end(), id, figures.latest)->second;
    load.set_units_per_second(busy_seconds_ >= kBusyAfterSeconds ? std::llround(figures.average)
                                                                 : 0);
  }
  return loads;
}

bool LoadTracker::complete(const wire::Cluster& cluster) const {
  return seconds_ >= kSecondsToHearOfAll || std::ssize(partitions_) >= cluster.ring_size();
}

}  // namespace roundel::node
