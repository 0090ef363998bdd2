// UpdateAutoScaling, ListAutoScaling and the three operations of Contributor Insights.
#include "router/ops/tables/scaling.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/check.h"
#include "base/status.h"
#include "cluster/level.h"
#include "cluster/scaling.h"
#include "router/errors.h"
#include "router/ops/operations.h"
#include "router/ops/tables/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr int kMaxScalingChanges = 100;
constexpr size_t kMaxScalingPolicyName = 256;
constexpr size_t kMaxRoleArnBytes = 1600;
constexpr double kLeastTargetPercent = 20;
constexpr double kMostTargetPercent = 90;

// Between a message of v1/scaling.proto and its namesake in wire/scaling.proto.
void Recast(const google::protobuf::Message& in, google::protobuf::Message& out) {
  CHECK(out.ParseFromString(in.SerializeAsString()), "the two have the same fields");
  out.DiscardUnknownFields();
}

absl::Status CheckScalingPolicyName(const std::string& name) {
  if (!name.empty() && name.size() <= kMaxScalingPolicyName &&
      std::ranges::all_of(name, absl::ascii_isprint)) {
    return absl::OkStatus();
  }
  return Invalid("A scaling policy's name is 1 to {} printable ASCII characters",
                 kMaxScalingPolicyName);
}

absl::Status CheckScalingPolicy(const v1::ScalingPolicy& policy) {
  RETURN_IF_ERROR(CheckScalingPolicyName(policy.name()));
  if (!(policy.target_percent() >= kLeastTargetPercent &&
        policy.target_percent() <= kMostTargetPercent)) {
    return Invalid("The target utilization must be from {} to {} percent, and not {}",
                   kLeastTargetPercent, kMostTargetPercent, policy.target_percent());
  }
  if (std::max(policy.scale_in_cooldown_seconds(), policy.scale_out_cooldown_seconds()) >
      INT32_MAX) {
    return Invalid("A cooldown may be {} seconds at most", INT32_MAX);
  }
  return absl::OkStatus();
}

// A target's tags follow the rules of its table's.
absl::Status CheckScalingTags(const std::string& table, const v1::ScalingChange& change) {
  TableChange same;
  same.set_table(table);
  for (const v1::ScalingTag& tag : change.add_tags()) Recast(tag, *same.add_add_tags());
  *same.mutable_remove_tags() = change.remove_tags();
  return ChangesNothing(same) ? absl::OkStatus() : ValidateChange(same);
}

absl::Status CheckIndexIfNamed(const std::string& index_name) {
  Constraints constraints;
  if (!index_name.empty()) constraints.CheckTableName("indexName", index_name);
  return constraints.status();
}

absl::Status CheckScalingChange(const std::string& table, const v1::ScalingChange& change) {
  RETURN_IF_ERROR(CheckIndexIfNamed(change.index_name()));
  if (change.kind() != v1::CAPACITY_KIND_READ && change.kind() != v1::CAPACITY_KIND_WRITE) {
    return Invalid("A ScalingChange needs a kind: read or write");
  }
  const auto fits = [](uint64_t units) { return units >= 1 && units <= kMaxScaledUnits; };
  if ((change.has_min_units() && !fits(change.min_units())) ||
      (change.has_max_units() && !fits(change.max_units()))) {
    return Invalid("The minimum and maximum capacity must be from 1 to {}", kMaxScaledUnits);
  }
  if (change.role_arn().size() > kMaxRoleArnBytes) {
    return Invalid("A role's ARN may have {} bytes at most", kMaxRoleArnBytes);
  }
  if (change.has_policy()) RETURN_IF_ERROR(CheckScalingPolicy(change.policy()));
  if (!change.remove_policy().empty()) {
    RETURN_IF_ERROR(CheckScalingPolicyName(change.remove_policy()));
  }
  return CheckScalingTags(table, change);
}

Answer<TableDescription> UpdateIfUpgraded(Context context, std::string_view feature,
                                          UpdateTableRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  CO_RETURN_IF_ERROR(cluster::NeedsLevel(catalog->level(), feature));
  co_return co_await Run(context, std::move(request));
}

// The tables of a listing, from `first` on: the one that is named, or else all that the caller may
// read. A page of them has at most `most`, each of which is `wanted`.
absl::StatusOr<std::vector<const wire::Table*>> TablesToList(Permission permission,
                                                             const cluster::Catalog& catalog,
                                                             const std::string& named,
                                                             std::string_view first, size_t most,
                                                             bool (*wanted)(const wire::Table&)) {
  if (!named.empty()) {
    RETURN_IF_ERROR(ValidateTableName(named));
    if (catalog.FindTable(named) == nullptr) return TableNotFound(named);
  }
  std::vector<const wire::Table*> tables;
  for (auto next = catalog.tables().lower_bound(std::max<std::string_view>(first, named));
       next != catalog.tables().end() && tables.size() < most; ++next) {
    const auto& [name, table] = *next;
    if (!named.empty() && name != named) break;
    if (table->hidden() || table->entry.deleting() || !wanted(table->entry)) continue;
    if (!named.empty() || permission.Lists(name)) tables.push_back(&table->entry);
  }
  return tables;
}

// Sorts as the table and then the index do, since no name has a character below the space.
std::string InsightsTokenOf(const v1::ContributorInsights& insights) {
  return insights.table_name() + ' ' + insights.index_name();
}

}  // namespace

void DescribeScaling(const wire::Table& table,
                     google::protobuf::RepeatedPtrField<v1::ScalingTarget>& out) {
  for (const wire::ScalingTarget& target : table.scaling_targets()) Recast(target, *out.Add());
}

v1::ContributorInsights InsightsOf(const wire::Table& table, const std::string& index_name) {
  v1::ContributorInsights described;
  described.set_table_name(table.name());
  described.set_index_name(index_name);
  const auto kept = std::ranges::find(table.insights(), index_name, &wire::Insights::index_name);
  if (kept != table.insights().end()) {
    described.set_mode(static_cast<v1::InsightsMode>(kept->mode()));
    described.set_updated_unix_millis(kept->updated_unix_millis());
  }
  return described;
}

Answer<v1::UpdateAutoScalingResponse> Run(Context context, v1::UpdateAutoScalingRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  if (request.changes().empty() || request.changes_size() > kMaxScalingChanges) {
    co_return Invalid("UpdateAutoScaling takes 1 to {} changes", kMaxScalingChanges);
  }
  UpdateTableRequest update{.request_id = request.request_id()};
  update.change.set_table(request.table_name());
  for (const v1::ScalingChange& change : request.changes()) {
    CO_RETURN_IF_ERROR(CheckScalingChange(request.table_name(), change));
    Recast(change, *update.change.add_scaling_changes());
  }
  CO_ASSIGN_OR_RETURN(const TableDescription table,
                      co_await UpdateIfUpgraded(context, "Auto scaling", std::move(update)));
  v1::UpdateAutoScalingResponse response;
  DescribeScaling(table.entry, *response.mutable_targets());
  co_return response;
}

Answer<v1::ListAutoScalingResponse> Run(Context context, v1::ListAutoScalingRequest request) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  const auto scaled = [](const wire::Table& table) { return !table.scaling_targets().empty(); };
  CO_ASSIGN_OR_RETURN(
      const std::vector<const wire::Table*> tables,
      TablesToList(PermissionFor<v1::ListAutoScalingRequest>(context), *catalog,
                   request.table_name(), Successor(request.exclusive_start_table_name()),
                   kMaxTablesListed + 1, scaled));
  v1::ListAutoScalingResponse response;
  for (const wire::Table* table : tables) {
    if (response.tables_size() == kMaxTablesListed) {
      response.set_last_evaluated_table_name(response.tables().rbegin()->table_name());
      break;
    }
    v1::ListAutoScalingResponse::Table& listed = *response.add_tables();
    listed.set_table_name(table->name());
    DescribeScaling(*table, *listed.mutable_targets());
  }
  co_return response;
}

Answer<v1::UpdateContributorInsightsResponse> Run(Context context,
                                                  v1::UpdateContributorInsightsRequest request) {
  CO_RETURN_IF_ERROR(CheckIndexIfNamed(request.index_name()));
  if (!v1::InsightsMode_IsValid(request.mode())) {
    co_return Invalid("There is no InsightsMode {}", static_cast<int>(request.mode()));
  }
  UpdateTableRequest update{.request_id = request.request_id()};
  update.change.set_table(request.table_name());
  update.change.mutable_insights()->set_index_name(request.index_name());
  update.change.mutable_insights()->set_mode(static_cast<wire::Insights::Mode>(request.mode()));
  CO_ASSIGN_OR_RETURN(
      const TableDescription table,
      co_await UpdateIfUpgraded(context, "Contributor Insights", std::move(update)));
  v1::UpdateContributorInsightsResponse response;
  *response.mutable_insights() = InsightsOf(table.entry, request.index_name());
  co_return response;
}

Answer<v1::DescribeContributorInsightsResponse> Run(
    Context context, v1::DescribeContributorInsightsRequest request) {
  CO_RETURN_IF_ERROR(CheckIndexIfNamed(request.index_name()));
  DescribeTableRequest describe{request.table_name(), DescribeTableRequest::Detail::kEntry};
  CO_ASSIGN_OR_RETURN(const DescribeTableResponse described,
                      co_await Run(context, std::move(describe)));
  const cluster::Table table(described.table.entry);
  if (cluster::AccountNamed(table, request.index_name()) == nullptr) {
    co_return cluster::NoGlobalIndex(request.table_name(), request.index_name());
  }
  v1::DescribeContributorInsightsResponse response;
  *response.mutable_insights() = InsightsOf(table.entry, request.index_name());
  co_return response;
}

Answer<v1::ListContributorInsightsResponse> Run(Context context,
                                                v1::ListContributorInsightsRequest request) {
  Constraints constraints;
  constraints.CheckRange("maxResults", request.limit(), 0, kMaxInsightsListed);
  CO_RETURN_IF_ERROR(constraints.status());
  const int64_t limit = request.limit() != 0 ? request.limit() : kMaxInsightsListed;
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  const std::string_view token = request.next_token();
  const auto watched = [](const wire::Table& table) { return !table.insights().empty(); };
  // The token's own table may have nothing left, and one more shows whether there is a next page.
  CO_ASSIGN_OR_RETURN(
      const std::vector<const wire::Table*> tables,
      TablesToList(PermissionFor<v1::ListContributorInsightsRequest>(context), *catalog,
                   request.table_name(), token.substr(0, token.find(' ')), limit + 2, watched));
  v1::ListContributorInsightsResponse response;
  for (const wire::Table* table : tables) {
    for (const wire::Insights& kept : table->insights()) {
      v1::ContributorInsights insights = InsightsOf(*table, kept.index_name());
      if (InsightsTokenOf(insights) <= token) continue;
      if (response.insights_size() == limit) {
        response.set_next_token(InsightsTokenOf(*response.insights().rbegin()));
        co_return response;
      }
      *response.add_insights() = std::move(insights);
    }
  }
  co_return response;
}

}  // namespace roundel::router
