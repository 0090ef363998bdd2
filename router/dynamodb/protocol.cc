#include "router/dynamodb/protocol.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstring>
#include <utility>

#include "base/status.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/operations.h"
#include "router/errors.h"

namespace roundel::router::dynamodb {
namespace {

constexpr std::string_view kTargetPrefix = "DynamoDB_20120810.";
constexpr std::string_view kStreamsTargetPrefix = "DynamoDBStreams_20120810.";
// The parser's buffers and the trees of items, for each byte of a body.
constexpr size_t kParsedFactor = 14;

// DynamoDB's other operations. docs/compatibility.md lists them too.
constexpr auto kAbsentOperations = std::to_array<std::string_view>({
    "CreateGlobalTable",
    "DeleteResourcePolicy",
    "DescribeContributorInsights",
    "DescribeExport",
    "DescribeGlobalTable",
    "DescribeGlobalTableSettings",
    "DescribeImport",
    "DescribeKinesisStreamingDestination",
    "DescribeTableReplicaAutoScaling",
    "DisableKinesisStreamingDestination",
    "EnableKinesisStreamingDestination",
    "ExportTableToPointInTime",
    "GetResourcePolicy",
    "ImportTable",
    "ListContributorInsights",
    "ListExports",
    "ListGlobalTables",
    "ListImports",
    "PutResourcePolicy",
    "RestoreTableToPointInTime",
    "SearchVectors",
    "UpdateContinuousBackups",
    "UpdateContributorInsights",
    "UpdateGlobalTable",
    "UpdateGlobalTableSettings",
    "UpdateKinesisStreamingDestination",
    "UpdateTableReplicaAutoScaling",
});

// An absent operation has no `decode`.
using OperationsByTarget = absl::flat_hash_map<std::string, Operation>;

OperationsByTarget IndexOperations() {
  OperationsByTarget all;
  const auto add = [&all](std::string_view prefix, const Operation& operation) {
    all.emplace(fmt::format("{}{}", prefix, operation.name), operation);
  };
  for (const Operation& operation : ItemOperations()) add(kTargetPrefix, operation);
  for (const Operation& operation : TableOperations()) add(kTargetPrefix, operation);
  for (const std::string_view name : kAbsentOperations) add(kTargetPrefix, {name, nullptr});
  for (const Operation& operation : StreamOperations()) add(kStreamsTargetPrefix, operation);
  return all;
}

const Operation* FindOperation(std::string_view target) {
  static const OperationsByTarget all = IndexOperations();
  const auto found = all.find(absl::string_view(target.data(), target.size()));
  return found != all.end() ? &found->second : nullptr;
}

// The string that follows `"NAME":` and perhaps an opening brace.
std::string_view StringAfter(std::string_view quoted_name, std::string_view body) {
  const void* found = memmem(body.data(), body.size(), quoted_name.data(), quoted_name.size());
  if (found == nullptr) return {};
  body.remove_prefix(static_cast<const char*>(found) - body.data() + quoted_name.size());
  const size_t quote = body.find_first_not_of(" \t\r\n:{");
  return quote != std::string_view::npos && body[quote] == '"' ? body.substr(quote + 1) : "";
}

std::string_view TableIn(std::string_view body) {
  for (const std::string_view parameter : {R"("TableName")", R"("RequestItems")"}) {
    const std::string_view rest = StringAfter(parameter, body);
    if (!rest.empty()) return rest.substr(0, rest.find('"'));
  }
  return TableInStatement(StringAfter(R"("Statement")", body));
}

absl::StatusOr<Work> Prepare(const Operation* operation, std::string_view body, Call call) {
  if (operation == nullptr) return UnknownOperation();
  if (operation->decode == nullptr) return NotSupported(operation->name);
  Reader reader(body);
  RETURN_IF_ERROR(reader.status());
  Work work = operation->decode(reader.root(), call);
  RETURN_IF_ERROR(reader.status());
  return work;
}

}  // namespace

Job JobOf(std::string_view target, std::string_view body) {
  const Operation* operation = FindOperation(target);
  return {.operation = operation != nullptr ? operation->name : Response().operation,
          .table = TableIn(body),
          .bytes = body.size(),
          .parsed_bytes = kParsedFactor * body.size()};
}

Response OverloadResponse(const Job& job) {
  Response response = ErrorResponse(RouterOverloaded());
  response.operation = job.operation;
  return response;
}

Task<Response> Serve(Router& router, Admission::Ticket& ticket, Request request) {
  const Operation* operation = FindOperation(request.target);
  absl::StatusOr<Work> work = Prepare(
      operation, request.body,
      {&router, request.request_id, request.host, &request.caller, request.first_attempt, &ticket});
  Response response;
  if (!work.ok()) {
    response = ErrorResponse(work.status());
  } else {
    Work started = *std::move(work);
    absl::StatusOr<std::string> body = co_await started;
    response = body.ok() ? Response{.body = *std::move(body)} : ErrorResponse(body.status());
  }
  if (operation != nullptr) response.operation = operation->name;
  ticket.NoteMoved(response.body.size());
  co_return response;
}

absl::Status Decode(std::string_view target, std::string_view body) {
  JobOf(target, body);
  return Prepare(FindOperation(target), body, {}).status();
}

}  // namespace roundel::router::dynamodb
