// A table's auto scaling and Contributor Insights, as the API describes them.
#pragma once

#include "roundel/v1/scaling.pb.h"
#include "roundel/wire/catalog.pb.h"

namespace roundel::router {

// AWS's SDKs read a target's bounds as 32-bit integers.
inline constexpr int64_t kMaxScaledUnits = INT32_MAX;
inline constexpr int64_t kMaxInsightsListed = 100;

void DescribeScaling(const wire::Table& table,
                     google::protobuf::RepeatedPtrField<v1::ScalingTarget>& out);
// Of the table if `index_name` is empty.
v1::ContributorInsights InsightsOf(const wire::Table& table, const std::string& index_name);

}  // namespace roundel::router
