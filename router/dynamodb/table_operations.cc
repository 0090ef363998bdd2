#include "router/dynamodb/table_operations.h"

#include <array>
#include <string>
#include <utility>

#include "router/dynamodb/table_description.h"
#include "router/dynamodb/table_parameters.h"
#include "router/errors.h"
#include "router/ops/tables/inspect_table.h"
#include "router/ops/tables/table_rules.h"

namespace roundel::router::dynamodb {
namespace {

constexpr int64_t kEndpointCacheMinutes = 1440;

Work AnswerAtOnce(Writer out) { co_return std::move(out).Finish(); }

Work DescribeTable(const Field& input, Call call) {
  return Execute(
      call, InspectTableRequest{.table_name = SubjectTable(input), .measure = true},
      [](Writer& out, const TableDescription& table) { WriteTable(out.Key("Table"), table); });
}

Work DeleteTable(const Field& input, Call call) {
  return Execute(call,
                 DeleteTableRequest{.table_name = SubjectTable(input),
                                    .request_id = std::string(call.request_id)},
                 WriteChangedTable);
}

void WriteTableNames(Writer& out, const ListTablesResponse& response) {
  out.Key("TableNames").BeginArray();
  for (const std::string& name : response.table_names) out.String(name);
  out.EndArray();
  if (response.last_evaluated_table_name) {
    out.Key("LastEvaluatedTableName").String(*response.last_evaluated_table_name);
  }
}

Work ListTables(const Field& input, Call call) {
  ListTablesRequest request;
  request.limit = input["Limit"].Range(1, kMaxTablesListed).Integer();
  // It cannot be an ARN, which leaves the constraints of an index's name.
  request.exclusive_start_table_name = input["ExclusiveStartTableName"].IndexName();
  return Execute(call, std::move(request), WriteTableNames);
}

// As DynamoDB answers for any table without point-in-time recovery.
Work DescribeBackupsOf(InspectTableRequest request, Call call) {
  const auto table = co_await call.Send(request);
  if (absl::IsNotFound(table.status())) {
    co_return BackupError(BackupFault::kNoTable,
                          fmt::format("Table not found: {}", request.table_name));
  }
  CO_RETURN_IF_ERROR(table.status());
  Writer out;
  out.Key("ContinuousBackupsDescription").BeginObject();
  out.Key("ContinuousBackupsStatus").String("ENABLED");
  out.Key("PointInTimeRecoveryDescription").BeginObject();
  out.Key("PointInTimeRecoveryStatus").String("DISABLED").EndObject().EndObject();
  co_return std::move(out).Finish();
}

Work DescribeContinuousBackups(const Field& input, Call call) {
  return DescribeBackupsOf({.table_name = SubjectTable(input)}, call);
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

}  // namespace

std::span<const Operation> TableOperations() {
  static constexpr auto kOperations = std::to_array<Operation>({
      {"CreateTable", CreateTable},
      {"DescribeTable", DescribeTable},
      {"UpdateTable", UpdateTable},
      {"DeleteTable", DeleteTable},
      {"ListTables", ListTables},
      {"TagResource", TagResource},
      {"UntagResource", UntagResource},
      {"ListTagsOfResource", ListTagsOfResource},
      {"UpdateTimeToLive", UpdateTimeToLive},
      {"DescribeTimeToLive", DescribeTimeToLive},
      {"CreateBackup", CreateBackup},
      {"DescribeBackup", DescribeBackup},
      {"ListBackups", ListBackups},
      {"DeleteBackup", DeleteBackup},
      {"RestoreTableFromBackup", RestoreTableFromBackup},
      {"DescribeContinuousBackups", DescribeContinuousBackups},
      {"DescribeLimits", DescribeLimits},
      {"DescribeEndpoints", DescribeEndpoints},
  });
  return kOperations;
}

}  // namespace roundel::router::dynamodb
