#include "node/catalog/scaling_change.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/status.h"
#include "cluster/scaling.h"
#include "cluster/table_limits.h"
#include "node/catalog/rates.h"
#include "node/catalog/tags.h"

namespace roundel::node {
namespace {

constexpr int kActivitiesKept = 10;

// Where the element with the key of `like` belongs in a sorted list, and whether it is there.
template <typename Element, typename KeyOf>
auto PlaceIn(google::protobuf::RepeatedPtrField<Element>& list, const auto& like, KeyOf key_of) {
  const auto place = std::ranges::find_if(
      list, [&](const Element& element) { return key_of(element) >= key_of(like); });
  return std::pair(place, place != list.end() && key_of(*place) == key_of(like));
}

template <typename Element>
Element& InsertAt(google::protobuf::RepeatedPtrField<Element>& list, int position) {
  list.Add();
  for (int i = list.size() - 1; i > position; --i) list.SwapElements(i, i - 1);
  return list[position];
}

absl::Status ChangeScalingPolicy(const wire::ScalingChange& change, std::string_view rate_name,
                                 WallTime now, wire::ScalingTarget& target) {
  if (!change.remove_policy().empty()) {
    if (target.policy().name() != change.remove_policy()) {
      return absl::NotFoundError(
          fmt::format("No scaling policy named {} is on {}", change.remove_policy(), rate_name));
    }
    target.clear_policy();
  }
  if (!change.has_policy()) return absl::OkStatus();
  if (target.has_policy() && target.policy().name() != change.policy().name()) {
    return Invalid("Only one scaling policy is allowed on {}, and it has {}", rate_name,
                   target.policy().name());
  }
  const int64_t created =
      target.has_policy() ? target.policy().created_unix_millis() : UnixMillis(now);
  *target.mutable_policy() = change.policy();
  target.mutable_policy()->set_created_unix_millis(created);
  return absl::OkStatus();
}

absl::Status ChangeBounds(const wire::ScalingChange& change, const wire::Table& account,
                          WallTime now, wire::ScalingTarget& target, wire::Table& table) {
  if (!change.has_min_units() && !change.has_max_units()) return absl::OkStatus();
  if (!account.throughput().provisioned()) {
    return Invalid("Table {} is on demand (PAY_PER_REQUEST), and only provisioned rates are scaled",
                   table.name());
  }
  if (change.has_min_units()) target.set_min_units(change.min_units());
  if (change.has_max_units()) target.set_max_units(change.max_units());
  if (target.min_units() > target.max_units()) {
    return Invalid("The maximum capacity, {}, cannot be less than the minimum, {}",
                   target.max_units(), target.min_units());
  }
  wire::ScalingActivity activity;
  activity.set_from_units(cluster::RateOf(account, target.kind()));
  activity.set_to_units(std::clamp(activity.from_units(), target.min_units(), target.max_units()));
  if (activity.to_units() != activity.from_units()) Rescale(activity, now, target, table);
  return absl::OkStatus();
}

absl::Status ChangeTarget(const wire::ScalingChange& change, WallTime now, wire::Table& table) {
  const cluster::Table before(table);
  const wire::Table* account = cluster::AccountNamed(before, change.index_name());
  if (account == nullptr) return cluster::NoGlobalIndex(table.name(), change.index_name());
  const std::string rate_name =
      cluster::DescribeRate(table.name(), change.index_name(), change.kind());

  auto& targets = *table.mutable_scaling_targets();
  const auto [place, found] = PlaceIn(targets, change, [](const auto& each) {
    return std::pair(std::string_view(each.index_name()), each.kind());
  });
  if (!found && (change.remove() || !change.has_min_units() || !change.has_max_units())) {
    return absl::NotFoundError(fmt::format(
        "No scalable target is registered for {}. To make one takes a minimum and a maximum",
        rate_name));
  }
  if (change.remove()) {
    targets.erase(place);
    return absl::OkStatus();
  }
  wire::ScalingTarget& target =
      found ? *place : InsertAt(targets, static_cast<int>(place - targets.begin()));
  if (!found) {
    target.set_index_name(change.index_name());
    target.set_kind(change.kind());
    target.set_created_unix_millis(UnixMillis(now));
  }
  if (change.has_scale_in_suspended()) target.set_scale_in_suspended(change.scale_in_suspended());
  if (change.has_scale_out_suspended())
    target.set_scale_out_suspended(change.scale_out_suspended());
  if (change.has_schedule_suspended()) target.set_schedule_suspended(change.schedule_suspended());
  if (change.has_role_arn()) target.set_role_arn(change.role_arn());
  ChangeTags(change, target);
  if (std::cmp_greater(target.tags_size(), cluster::kMaxTags)) return cluster::TooManyTags();
  RETURN_IF_ERROR(ChangeScalingPolicy(change, rate_name, now, target));
  return ChangeBounds(change, *account, now, target, table);
}

absl::Status ChangeInsights(const wire::Insights& wanted, WallTime now, wire::Table& table) {
  if (cluster::AccountNamed(cluster::Table(table), wanted.index_name()) == nullptr) {
    return cluster::NoGlobalIndex(table.name(), wanted.index_name());
  }
  auto& all = *table.mutable_insights();
  const auto [place, found] =
      PlaceIn(all, wanted, [](const auto& each) { return std::string_view(each.index_name()); });
  if (wanted.mode() != wire::Insights::OFF) {
    wire::Insights& kept = found ? *place : InsertAt(all, static_cast<int>(place - all.begin()));
    kept = wanted;
    kept.set_updated_unix_millis(UnixMillis(now));
  } else if (found) {
    all.erase(place);
  }
  return absl::OkStatus();
}

void ForgetIndex(std::string_view index_name, auto& list) {
  for (auto each = list.begin(); each != list.end();) {
    each = each->index_name() == index_name ? list.erase(each) : std::next(each);
  }
}

}  // namespace

absl::Status AlterScaling(const wire::CatalogChange::AlterTable& change, WallTime now,
                          wire::Table& table) {
  for (const std::string& name : change.remove_indexes()) {
    ForgetIndex(name, *table.mutable_scaling_targets());
    ForgetIndex(name, *table.mutable_insights());
  }
  for (const wire::ScalingChange& each : change.scaling_changes()) {
    RETURN_IF_ERROR(ChangeTarget(each, now, table));
  }
  return change.has_insights() ? ChangeInsights(change.insights(), now, table) : absl::OkStatus();
}

bool AddsToScaling(const wire::CatalogChange::AlterTable& change) {
  return change.insights().mode() != wire::Insights::OFF ||
         std::ranges::any_of(change.scaling_changes(), [](const wire::ScalingChange& each) {
           return each.has_min_units() || each.has_policy() || each.has_role_arn() ||
                  !each.add_tags().empty();
         });
}

void Rescale(wire::ScalingActivity activity, WallTime now, wire::ScalingTarget& target,
             wire::Table& table) {
  wire::CatalogChange::AlterTable change;
  if (target.kind() == wire::ScalingTarget::READ) {
    change.mutable_rates()->set_read_units(activity.to_units());
  } else {
    change.mutable_rates()->set_write_units(activity.to_units());
  }
  auto& indexes = *table.mutable_indexes();
  const auto index = std::ranges::find(indexes, target.index_name(), &wire::Index::name);
  const absl::Status changed = index == indexes.end() ? ChangeRates(change, now, table)
                                                      : ChangeRates(change.rates(), *index);
  CHECK(changed.ok(), "a provisioned rate can take any other value");

  activity.set_unix_millis(UnixMillis(now));
  *target.add_activities() = std::move(activity);
  if (target.activities_size() > kActivitiesKept) target.mutable_activities()->DeleteSubrange(0, 1);
}

}  // namespace roundel::node
