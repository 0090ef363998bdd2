// The operations of Contributor Insights.
#include <string>
#include <utility>

#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/tables/scaling.h"

namespace roundel::router::dynamodb {
namespace {

constexpr auto kInsightsActions =
    std::to_array<Choice<bool>>({{"ENABLE", true}, {"DISABLE", false}});
// In the order of their numbers.
constexpr auto kInsightsModes = std::to_array<Choice<v1::InsightsMode>>(
    {{"ACCESSED_AND_THROTTLED_KEYS", v1::INSIGHTS_MODE_ACCESSED_AND_THROTTLED_KEYS},
     {"THROTTLED_KEYS", v1::INSIGHTS_MODE_THROTTLED_KEYS}});

// A change takes no time, so there is no ENABLING and no DISABLING.
void WriteInsights(Writer& out, const v1::ContributorInsights& insights) {
  const bool on = insights.mode() != v1::INSIGHTS_MODE_OFF;
  out.Key("TableName").String(insights.table_name());
  if (!insights.index_name().empty()) out.Key("IndexName").String(insights.index_name());
  out.Key("ContributorInsightsStatus").String(on ? "ENABLED" : "DISABLED");
  if (on) out.Key("ContributorInsightsMode").String(kInsightsModes.at(insights.mode() - 1).name);
}

}  // namespace

Work UpdateContributorInsights(const Field& input, Call call) {
  v1::UpdateContributorInsightsRequest request;
  request.set_table_name(ReadTableName(input));
  request.set_index_name(input["IndexName"].IndexName().value_or(""));
  request.set_request_id(std::string(call.request_id));
  const std::optional<v1::InsightsMode> mode =
      input["ContributorInsightsMode"].Enum(kInsightsModes);
  if (input["ContributorInsightsAction"].Required().Enum(kInsightsActions).value_or(false)) {
    request.set_mode(mode.value_or(v1::INSIGHTS_MODE_ACCESSED_AND_THROTTLED_KEYS));
  }
  return Execute(call, std::move(request), [](Writer& out, const auto& response) {
    WriteInsights(out, response.insights());
  });
}

Work DescribeContributorInsights(const Field& input, Call call) {
  v1::DescribeContributorInsightsRequest request;
  request.set_table_name(ReadTableName(input));
  request.set_index_name(input["IndexName"].IndexName().value_or(""));
  return Execute(call, std::move(request), [](Writer& out, const auto& response) {
    const v1::ContributorInsights& insights = response.insights();
    WriteInsights(out, insights);
    if (insights.updated_unix_millis() == 0) return;
    out.Key("LastUpdateDateTime").Time(insights.updated_unix_millis());
    // Rules are CloudWatch's.
    out.Key("ContributorInsightsRuleList").BeginArray().EndArray();
  });
}

Work ListContributorInsights(const Field& input, Call call) {
  v1::ListContributorInsightsRequest request;
  request.set_table_name(input["TableName"].TableName());
  request.set_next_token(input["NextToken"].OwnedString().value_or(""));
  const auto limit = input["MaxResults"].Range(0, kMaxInsightsListed).Integer();
  request.set_limit(static_cast<uint32_t>(limit.value_or(0)));
  return Execute(call, std::move(request), [](Writer& out, const auto& response) {
    out.Key("ContributorInsightsSummaries").BeginArray();
    for (const v1::ContributorInsights& insights : response.insights()) {
      WriteInsights(out.BeginObject(), insights);
      out.EndObject();
    }
    out.EndArray();
    if (!response.next_token().empty()) out.Key("NextToken").String(response.next_token());
  });
}

}  // namespace roundel::router::dynamodb
