// Query and Scan.
#include <array>
#include <utility>

#include "router/dynamodb/legacy.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/parameters.h"
#include "router/dynamodb/report.h"

namespace roundel::router::dynamodb {
namespace {

constexpr int64_t kMaxTotalSegments = 1'000'000;

constexpr auto kSelections = std::to_array<Choice<Select>>({
    {"SPECIFIC_ATTRIBUTES", Select::kSpecificAttributes},
    {"COUNT", Select::kCount},
    {"ALL_ATTRIBUTES", Select::kAllAttributes},
    {"ALL_PROJECTED_ATTRIBUTES", Select::kAllProjectedAttributes},
});

// All but the limit, whose constraint Query and Scan word differently.
void ReadPageOptions(const Field& input, std::string_view legacy_filter, Report& report,
                     PageOptions& options) {
  report.ReadCapacityOption(input);
  options.select = input["Select"].Enum(kSelections).value_or(Select::kUnspecified);
  options.index_name = input["IndexName"].IndexName();
  options.consistent_read = input["ConsistentRead"].Boolean().value_or(false);
  options.trees.filter = ReadFilter(input, legacy_filter);
  options.trees.projection = ReadAttributesToGet(input);
  if (const Field start = input["ExclusiveStartKey"]) {
    options.exclusive_start_key = start.StartKey();
  }
  options.filter_expression = input["FilterExpression"].OwnedString();
  options.projection_expression = input["ProjectionExpression"].OwnedString();
  options.substitutions = ReadSubstitutions(input);
}

template <typename Request>
Work ReadPage(Call call, Request request, Report report) {
  const bool legacy = request.options.trees.filter || request.options.trees.projection;
  const bool count_only = request.options.select == Select::kCount;
  auto encode = [count_only, report = std::move(report)](Writer& out, const PageResponse& page) {
    out.Key("Count").Integer(static_cast<int64_t>(page.count));
    if (!count_only) {
      out.Key("Items").BeginArray();
      for (const item::EncodedItem& item : page.items) out.Item(item);
      out.EndArray();
    }
    if (page.last_evaluated_key) out.Key("LastEvaluatedKey").Item(*page.last_evaluated_key);
    out.Key("ScannedCount").Integer(static_cast<int64_t>(page.scanned_count));
    report.Write(out, page.consumed);
  };
  Work work = Execute(call, std::move(request), std::move(encode));
  if (legacy) return InLegacyWords(std::move(work));
  return work;
}

}  // namespace

Work Query(const Field& input, Call call) {
  input.UseWording(Wording::kNewerRead);
  Report report;
  QueryRequest request{.table_name = ReadSoleTable(input, report), .like_aws = true};
  request.key_condition_expression = input["KeyConditionExpression"].OwnedString();
  // KeyConditions goes with every expression but the one that replaces it.
  if (request.key_condition_expression) {
    CheckStyle(input, {"ProjectionExpression", "FilterExpression", "KeyConditionExpression"},
               {"AttributesToGet", "QueryFilter", "ConditionalOperator", "KeyConditions"});
  } else {
    CheckStyle(input, {"ProjectionExpression", "FilterExpression", "KeyConditionExpression"},
               {"AttributesToGet", "QueryFilter", "ConditionalOperator"});
  }
  ReadPageOptions(input, "QueryFilter", report, request.options);
  request.options.trees.key_condition = ReadKeyConditions(input);
  request.options.limit = input["Limit"].Integer();
  request.backward = !input["ScanIndexForward"].Boolean().value_or(true);
  const bool selects = request.options.select != Select::kUnspecified;
  const bool projects = request.options.projection_expression.has_value();
  Work work = ReadPage(call, std::move(request), std::move(report));
  if (!selects) return work;
  return CountingAsConstraint(projects ? "Cannot specify the" : "ALL_PROJECTED_ATTRIBUTES",
                              std::move(work));
}

Work Scan(const Field& input, Call call) {
  Report report;
  ScanRequest request{.table_name = ReadSoleTable(input, report)};
  CheckStyle(input, {"ProjectionExpression", "FilterExpression"},
             {"AttributesToGet", "ScanFilter", "ConditionalOperator"});
  ReadPageOptions(input, "ScanFilter", report, request.options);
  request.total_segments = input["TotalSegments"].Range(1, kMaxTotalSegments).Integer();
  request.segment = input["Segment"].Range(0, kMaxTotalSegments - 1).Integer();
  request.options.limit = input["Limit"].Range(1).Integer();
  return ReadPage(call, std::move(request), std::move(report));
}

}  // namespace roundel::router::dynamodb
