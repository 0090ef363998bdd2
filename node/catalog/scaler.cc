#include "node/catalog/scaler.h"

#include <algorithm>
#include <cmath>

#include "cluster/scaling.h"
#include "node/catalog/scaling_change.h"

namespace roundel::node {
namespace {

constexpr Duration kScalingInterval = 10s;
// A rate rises once it should be this much higher, and falls once it should have been this much
// lower for five minutes. In between it rests, so that noise changes nothing.
constexpr double kRiseAbove = 1.05;
constexpr double kFallBelow = 0.8;
constexpr size_t kReviewsBeforeFalling = 5min / kScalingInterval;

// Throttled requests say that demand is unmet, but hardly by how much: a client that backs off
// sends few, and one that retries at once sends each many times. So they count for at most a
// multiple of the rate, they raise it by at least a factor, and the next review sees the rest.
constexpr double kMostUnmet = 3;
constexpr double kLeastRiseIfThrottled = 1.5;
// Until every node has a new rate, and has reported what it throttled under the old one.
constexpr Duration kSettlingTime = 1s;

// A report that covers longer than this was held up. Most of it belongs to earlier reviews.
constexpr double kLongestReportSeconds = 2;

// Whether the last change that scaling made went this way, and no longer ago than the cooldown.
bool IsCoolingDown(const wire::ScalingTarget& target, bool rising, WallTime time) {
  if (target.activities().empty()) return false;
  const wire::ScalingActivity& last = *target.activities().rbegin();
  const std::chrono::seconds cooldown(rising ? target.policy().scale_out_cooldown_seconds()
                                             : target.policy().scale_in_cooldown_seconds());
  const WallTime then = FromUnixMillis(last.unix_millis());
  // A time that is yet to come was read from a wrong clock, and must not stop scaling.
  return (last.to_units() > last.from_units()) == rising && then <= time && time < then + cooldown;
}

}  // namespace

void Scaler::Hear(const wire::UsageReport& report, Instant now) {
  const double weight = kLongestReportSeconds / std::max(report.seconds(), kLongestReportSeconds);
  const auto add = [&](uint64_t id, wire::ScalingTarget::Kind kind, const wire::FlowReport& flow) {
    const auto found = watches_.find({TableId{id}, kind});
    if (found == watches_.end()) return;
    Sample& sample = found->second.sample;
    sample.units += weight * flow.units();
    sample.served_requests += weight * static_cast<double>(flow.served_requests());
    if (now < found->second.settled_at) return;
    sample.throttled_requests += weight * static_cast<double>(flow.throttled_requests());
  };
  for (const wire::UsageReport::Table& table : report.tables()) {
    add(table.id(), wire::ScalingTarget::READ, table.read());
    add(table.id(), wire::ScalingTarget::WRITE, table.write());
  }
}

// In units a second. A throttled request is taken to cost what served ones do.
double Scaler::DemandOf(const wire::ScalingPolicy& policy, double seconds, Watch& watch) {
  const Sample& sample = watch.sample;
  if (sample.served_requests > 0) watch.mean_units = sample.units / sample.served_requests;
  const double served = sample.units / seconds;
  if (sample.throttled_requests == 0) return served;
  const auto rate = static_cast<double>(watch.rate);
  const double unmet = sample.throttled_requests * watch.mean_units / seconds;
  return std::max(served + std::min(unmet, kMostUnmet * rate),
                  kLeastRiseIfThrottled * rate * policy.target_percent() / 100);
}

std::optional<wire::ScalingActivity> Scaler::Review(const wire::ScalingTarget& target,
                                                    double seconds, WallTime time, Watch& watch) {
  const auto rate_for = [&](double demand) {
    return std::ceil(demand * 100 / target.policy().target_percent());
  };
  const double demand = DemandOf(target.policy(), seconds, watch);
  const bool throttled = std::exchange(watch.sample, {}).throttled_requests > 0;
  if (watch.demands.size() == kReviewsBeforeFalling) watch.demands.erase(watch.demands.begin());
  watch.demands.push_back(demand);
  const double peak = std::ranges::max(watch.demands);

  wire::ScalingActivity activity;
  const auto rate = static_cast<double>(watch.rate);
  double wanted = rate;
  if (rate_for(demand) > kRiseAbove * rate &&
      (throttled || !IsCoolingDown(target, /*rising=*/true, time))) {
    wanted = rate_for(demand);
    activity.set_demand(demand);
  } else if (watch.demands.size() == kReviewsBeforeFalling && rate_for(peak) <= kFallBelow * rate &&
             !IsCoolingDown(target, /*rising=*/false, time)) {
    wanted = rate_for(peak);
    activity.set_demand(peak);
  }
  activity.set_from_units(watch.rate);
  activity.set_to_units(static_cast<uint64_t>(std::clamp(
      wanted, static_cast<double>(target.min_units()), static_cast<double>(target.max_units()))));

  const bool may_rise = !target.scale_out_suspended();
  const bool may_fall = !target.scale_in_suspended() && !target.policy().disable_scale_in();
  if (activity.to_units() == watch.rate) return std::nullopt;
  if (activity.to_units() > watch.rate ? !may_rise : !may_fall) return std::nullopt;
  return activity;
}

std::optional<wire::Table> Scaler::ReviewTable(const cluster::Table& table, Instant now,
                                               WallTime time, Watches& kept) {
  std::optional<wire::Table> changed;
  for (int i = 0; i < table.entry.scaling_targets_size(); ++i) {
    const wire::ScalingTarget& target = table.entry.scaling_targets(i);
    const wire::Table* account = cluster::AccountNamed(table, target.index_name());
    if (!target.has_policy() || account == nullptr) continue;
    const Watches::key_type key{TableId{account->id()}, target.kind()};
    const auto known = watches_.find(key);
    Watch& watch = kept[key];
    if (known != watches_.end()) watch = std::move(known->second);
    // A rate that was set by hand stands for a while, so that it can be raised ahead of a rush.
    const uint64_t rate = cluster::RateOf(*account, target.kind());
    if (std::exchange(watch.rate, rate) != rate) watch.demands.clear();
    if (known == watches_.end()) continue;

    const auto activity = Review(target, Seconds(now - *reviewed_at_), time, watch);
    if (!activity) continue;
    watch.rate = activity->to_units();
    watch.settled_at = now + kSettlingTime;
    if (!changed) changed = table.entry;
    Rescale(*activity, time, *changed->mutable_scaling_targets(i), *changed);
  }
  return changed;
}

void Scaler::Tick(const cluster::Catalog& catalog, Instant now, WallTime time,
                  Leadership& leadership) {
  if (reviewed_at_ && now - *reviewed_at_ < kScalingInterval) return;
  CatalogEdit edit(leadership);
  // The decisions rest on the copy, so it must have all that has been proposed.
  if (leadership.full() || edit.version() != catalog.version() + 1) return;

  Watches kept;
  bool any = false;
  for (const auto& [name, table] : catalog.tables()) {
    const wire::Table& entry = table->entry;
    // A deletion and a rewind wait for every partition to have the table's latest version.
    if (!entry.throughput().provisioned() || entry.deleting() || entry.has_rewind()) continue;
    std::optional<wire::Table> changed = ReviewTable(*table, now, time, kept);
    if (!changed) continue;
    if (std::exchange(any, true)) edit.NextVersion();
    edit.PutTable(*changed);
  }
  watches_ = std::move(kept);
  reviewed_at_ = now;
  if (any) leadership.Propose(std::move(edit).Finish(), nullptr);
}

}  // namespace roundel::node
