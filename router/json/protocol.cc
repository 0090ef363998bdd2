#include "router/json/protocol.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <utility>

#include "base/status.h"
#include "router/errors.h"
#include "router/json/errors.h"
#include "router/json/operations.h"

namespace roundel::router::json {
namespace {

constexpr std::string_view kTargetPrefix = "DynamoDB_20120810.";
constexpr std::string_view kStreamsTargetPrefix = "DynamoDBStreams_20120810.";
constexpr Duration kLongestWaitForRoom = kDefaultTimeout / 2;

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

Task<Response> Serve(Router& router, ResponseRoom& room, Request request) {
  const Operation* operation = FindOperation(request.target);
  size_t items = 0;
  absl::StatusOr<Work> work = Prepare(
      operation, request.body,
      {&router, request.request_id, request.host, &items, &request.caller, request.first_attempt});
  ResponseRoom::Share share(room);
  if (const size_t bytes = work.ok() ? LargestResponseBytes(operation->name, items) : 0;
      bytes > 0) {
    const bool reserved = co_await share.Reserve(bytes, kLongestWaitForRoom);
    if (!reserved) work = RouterOverloaded();
  }
  Response response;
  if (!work.ok()) {
    response = ErrorResponse(work.status());
  } else {
    Work started = *std::move(work);
    absl::StatusOr<std::string> body = co_await started;
    response = body.ok() ? Response{.body = *std::move(body)} : ErrorResponse(body.status());
  }
  if (operation != nullptr) response.operation = operation->name;
  co_return response;
}

absl::Status Decode(std::string_view target, std::string_view body) {
  size_t items = 0;
  return Prepare(FindOperation(target), body, {.items = &items}).status();
}

}  // namespace roundel::router::json
