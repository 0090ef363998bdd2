// The operations that describe and list tables, and the two that describe the service.
#include <string>
#include <utility>

#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/table_parameters.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::dynamodb {
namespace {

using Detail = DescribeTableRequest::Detail;

constexpr int64_t kEndpointCacheMinutes = 1440;

Work AnswerAtOnce(Writer out) { co_return std::move(out).Finish(); }

void WriteTableNames(Writer& out, const v1::ListTablesResponse& response) {
  out.Key("TableNames").BeginArray();
  for (const std::string& name : response.table_names()) out.String(name);
  out.EndArray();
  if (!response.last_evaluated_table_name().empty()) {
    out.Key("LastEvaluatedTableName").String(response.last_evaluated_table_name());
  }
}

void WriteTimeToLive(Writer& out, const v1::DescribeTimeToLiveResponse& response) {
  const v1::TimeToLive& expiry = response.time_to_live();
  out.Key("TimeToLiveDescription").BeginObject();
  out.Key("TimeToLiveStatus").String(expiry.enabled() ? "ENABLED" : "DISABLED");
  if (expiry.enabled()) out.Key("AttributeName").String(expiry.attribute_name());
  out.EndObject();
}

}  // namespace

Work DescribeTable(const Field& input, Call call) {
  return Execute(call, DescribeTableRequest{ReadTableName(input), Detail::kSizes},
                 [](Writer& out, const DescribeTableResponse& response) {
                   WriteTable(out.Key("Table"), response.table);
                 });
}

Work DescribeTimeToLive(const Field& input, Call call) {
  v1::DescribeTimeToLiveRequest request;
  request.set_table_name(ReadTableName(input));
  return Execute(call, std::move(request), WriteTimeToLive);
}

Work ListTables(const Field& input, Call call) {
  v1::ListTablesRequest request;
  if (const auto limit = input["Limit"].Range(1, kMaxTablesListed).Integer()) {
    request.set_limit(static_cast<uint32_t>(*limit));
  }
  // It cannot be an ARN, which leaves the constraints of an index's name.
  request.set_exclusive_start_table_name(input["ExclusiveStartTableName"].IndexName().value_or(""));
  return Execute(call, std::move(request), WriteTableNames);
}

Work DescribeLimits(const Field& /*input*/, Call /*call*/) {
  Writer out;
  for (const char* limit : {"AccountMaxReadCapacityUnits", "AccountMaxWriteCapacityUnits",
                            "TableMaxReadCapacityUnits", "TableMaxWriteCapacityUnits"}) {
    out.Key(limit).Integer(kMaxUnitsPerSecond);
  }
  return AnswerAtOnce(std::move(out));
}

// A client that discovers endpoints stays with the one that it has.
Work DescribeEndpoints(const Field& /*input*/, Call call) {
  Writer out;
  out.Key("Endpoints").BeginArray().BeginObject().Key("Address").String(call.host);
  out.Key("CachePeriodInMinutes").Integer(kEndpointCacheMinutes).EndObject().EndArray();
  return AnswerAtOnce(std::move(out));
}

}  // namespace roundel::router::dynamodb
