#include "cli/scaling_flags.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

#include "base/time_text.h"
#include "cli/remote.h"

namespace roundel::cli {
namespace {

constexpr double kDefaultTargetPercent = 70;
// Of a policy that the command line makes.
constexpr const char* kOwnPolicyName = "roundel";

// MIN-MAX or "off".
absl::StatusOr<v1::ScalingChange> ParseScalingBounds(v1::CapacityKind kind,
                                                     const std::string& text) {
  v1::ScalingChange change;
  change.set_kind(kind);
  change.set_remove(text == "off");
  if (change.remove()) return change;
  const std::vector<std::string> bounds = absl::StrSplit(text, '-');
  if (bounds.size() != 2) return Invalid("'{}' is neither MIN-MAX, as in 5-500, nor off", text);
  ASSIGN_OR_RETURN(const uint64_t least, ParseInteger(bounds[0], 1, INT32_MAX));
  ASSIGN_OR_RETURN(const uint64_t most, ParseInteger(bounds[1], least, INT32_MAX));
  change.set_min_units(least);
  change.set_max_units(most);
  return change;
}

absl::StatusOr<std::vector<v1::ScalingChange>> ParseScaling(std::string_view text) {
  ASSIGN_OR_RETURN(const std::string whole, Text("").parse(text));
  std::vector<v1::ScalingChange> changes;
  std::string index;
  uint64_t percent = 0;
  for (const auto& option : absl::StrSplit(whole, ',')) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(option, absl::MaxSplits('=', 1));
    const auto& [word, value] = parts;
    if (word == "read" || word == "write") {
      const auto kind = word == "read" ? v1::CAPACITY_KIND_READ : v1::CAPACITY_KIND_WRITE;
      ASSIGN_OR_RETURN(changes.emplace_back(), ParseScalingBounds(kind, value));
    } else if (word == "target") {
      ASSIGN_OR_RETURN(percent, ParseInteger(value, 20, 90));
    } else if (word == "index" && !value.empty()) {
      index = value;
    } else {
      return Invalid("'{}' is not one of read=, write=, target=, index=", std::string(option));
    }
  }
  if (changes.empty()) return Invalid("give read=MIN-MAX, write=MIN-MAX or both");
  for (v1::ScalingChange& change : changes) {
    change.set_index_name(index);
    if (!change.remove()) change.mutable_policy()->set_target_percent(static_cast<double>(percent));
  }
  return changes;
}

// A policy that is there keeps all that the flag does not give, whoever made it.
void CompletePolicy(const v1::TableDescription& table, v1::ScalingChange& change) {
  const double given = change.policy().target_percent();
  v1::ScalingPolicy& policy = *change.mutable_policy();
  policy.set_name(kOwnPolicyName);
  policy.set_target_percent(kDefaultTargetPercent);
  for (const v1::ScalingTarget& target : table.scaling_targets()) {
    const bool same = target.index_name() == change.index_name() && target.kind() == change.kind();
    if (same && target.has_policy()) policy = target.policy();
  }
  if (given != 0) policy.set_target_percent(given);
}

const char* InsightsModeToText(v1::InsightsMode mode) {
  if (mode == v1::INSIGHTS_MODE_THROTTLED_KEYS) return "throttled";
  return mode == v1::INSIGHTS_MODE_OFF ? "off" : "on";
}

v1::InsightsMode InsightsModeOf(const v1::TableDescription& table, const std::string& index) {
  const auto& all = table.contributor_insights();
  const auto found = std::ranges::find(all, index, &v1::ContributorInsights::index_name);
  return found == all.end() ? v1::INSIGHTS_MODE_OFF : found->mode();
}

const char* CapacityKindToText(v1::CapacityKind kind) {
  return kind == v1::CAPACITY_KIND_READ ? "read" : "write";
}

std::string TimeOfActivity(const v1::ScalingActivity& activity) {
  return TimeToText(absl::FromUnixMillis(activity.unix_millis()), Precision::kSeconds);
}

bool IsNeverLowered(const v1::ScalingTarget& target) {
  return target.scale_in_suspended() || target.policy().disable_scale_in();
}

std::string ScalingTargetToText(const v1::ScalingTarget& target) {
  std::string text = fmt::format("{} {} to {}, ", CapacityKindToText(target.kind()),
                                 target.min_units(), target.max_units());
  if (!target.has_policy()) return text + "but it has no policy";
  text += fmt::format("target {}%", target.policy().target_percent());
  if (IsNeverLowered(target)) text += ", never lowered";
  if (target.scale_out_suspended()) text += ", never raised";
  if (target.activities().empty()) return text;
  const v1::ScalingActivity& last = *target.activities().rbegin();
  return fmt::format("{}; went from {} to {} at {}", text, last.from_units(), last.to_units(),
                     TimeOfActivity(last));
}

std::string ScalingTargetToJson(const v1::ScalingTarget& target) {
  std::vector<std::string> changes;
  for (const v1::ScalingActivity& each : target.activities()) {
    changes.push_back(fmt::format(R"({{"time":"{}","from":{},"to":{},"demand":{}}})",
                                  TimeOfActivity(each), each.from_units(), each.to_units(),
                                  each.demand()));
  }
  return fmt::format(
      R"("{}":{{"min":{},"max":{},"target":{},"raises":{},"lowers":{},"changes":[{}]}})",
      CapacityKindToText(target.kind()), target.min_units(), target.max_units(),
      target.has_policy() ? fmt::format("{}", target.policy().target_percent()) : "null",
      !target.scale_out_suspended(), !IsNeverLowered(target), absl::StrJoin(changes, ","));
}

}  // namespace

void ScalingFlags::Declare(Command& command) {
  command.Repeatable("--auto-scale", Syntax<std::vector<v1::ScalingChange>>{"RATES", ParseScaling},
                     scalings,
                     "With commas between: read=MIN-MAX or off,\nwrite= the same, "
                     "target=PERCENT, index=NAME");
  std::vector<std::pair<std::string, v1::InsightsMode>> modes;
  for (const v1::InsightsMode mode : {v1::INSIGHTS_MODE_ACCESSED_AND_THROTTLED_KEYS,
                                      v1::INSIGHTS_MODE_THROTTLED_KEYS, v1::INSIGHTS_MODE_OFF}) {
    modes.emplace_back(InsightsModeToText(mode), mode);
  }
  command.Flag("--insights", Choice("MODE", std::move(modes)), insights,
               "Metrics of the hottest keys: on, throttled or off");
}

absl::Status ScalingFlags::Apply(client::Client& client, const v1::TableDescription& table) const {
  v1::UpdateAutoScalingRequest request;
  request.set_table_name(table.table_name());
  for (const std::vector<v1::ScalingChange>& changes : scalings) {
    for (const v1::ScalingChange& given : changes) {
      v1::ScalingChange& change = *request.add_changes() = given;
      if (!change.remove()) CompletePolicy(table, change);
    }
  }
  if (!request.changes().empty()) {
    const absl::Status status = Explain(client.UpdateAutoScaling(request).status());
    if (!status.ok()) return WithContext(status, "setting auto scaling");
  }
  if (!insights) return absl::OkStatus();

  std::vector<std::string> indexes{""};
  for (const v1::IndexDescription& each : table.indexes()) {
    if (each.index().kind() == v1::INDEX_KIND_GLOBAL &&
        each.status() != v1::INDEX_STATUS_DELETING) {
      indexes.push_back(each.index().index_name());
    }
  }
  for (const std::string& index : indexes) {
    v1::UpdateContributorInsightsRequest update;
    update.set_table_name(table.table_name());
    update.set_index_name(index);
    update.set_mode(*insights);
    RETURN_IF_ERROR(Explain(client.UpdateContributorInsights(update).status()));
  }
  return absl::OkStatus();
}

void AddScalingRows(const v1::TableDescription& table, const std::string& index,
                    std::vector<std::vector<std::string>>& rows) {
  const bool rests = table.throughput().billing_mode() != v1::BILLING_MODE_PROVISIONED;
  for (const v1::ScalingTarget& target : table.scaling_targets()) {
    if (target.index_name() != index) continue;
    rows.push_back(
        {"Auto scaling", ScalingTargetToText(target) + (rests ? " (not while on demand)" : "")});
  }
  if (const v1::InsightsMode mode = InsightsModeOf(table, index); mode != v1::INSIGHTS_MODE_OFF) {
    rows.push_back({"Insights", InsightsModeToText(mode)});
  }
}

std::string ScalingMembers(const v1::TableDescription& table, const std::string& index) {
  std::vector<std::string> targets;
  for (const v1::ScalingTarget& target : table.scaling_targets()) {
    if (target.index_name() == index) targets.push_back(ScalingTargetToJson(target));
  }
  return fmt::format(R"("auto_scaling":{{{}}},"insights":"{}")", absl::StrJoin(targets, ","),
                     InsightsModeToText(InsightsModeOf(table, index)));
}

}  // namespace roundel::cli
