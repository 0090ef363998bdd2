#include "router/dynamodb/protocol.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstring>
#include <utility>

#include "base/status.h"
#include "router/dynamodb/caller_identity.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/operations.h"
#include "router/errors.h"

namespace roundel::router::dynamodb {
namespace {

// The parser's buffers and the trees of items, for each byte of a body.
constexpr size_t kParsedFactor = 14;

// DynamoDB's other operations. docs/compatibility.md lists them too.
constexpr auto kAbsentOperations = std::to_array<std::string_view>({
    "CancelBulkOperation",
    "CreateGlobalTable",
    "DescribeBulkOperation",
    "DescribeGlobalTable",
    "DescribeGlobalTableSettings",
    "DescribeKinesisStreamingDestination",
    "DescribeTableReplicaAutoScaling",
    "DisableKinesisStreamingDestination",
    "EnableKinesisStreamingDestination",
    "ListBulkOperations",
    "ListGlobalTables",
    "StartBulkPutItems",
    "UpdateGlobalTable",
    "UpdateGlobalTableSettings",
    "UpdateKinesisStreamingDestination",
    "UpdateTableReplicaAutoScaling",
});

constexpr std::string_view kScalingPrefix = "AnyScaleFrontendService.";

// Application Auto Scaling's operations, and the rows that serve them. One without a row is absent.
struct ScalingOperation {
  constexpr std::string_view name() const { return action.substr(action.find(':') + 1); }

  std::string_view action;
  std::string_view row = action.substr(action.find(':') + 1);
};
constexpr auto kScalingOperations = std::to_array<ScalingOperation>({
    {"application-autoscaling:DeleteScalingPolicy"},
    {"application-autoscaling:DeleteScheduledAction"},
    {"application-autoscaling:DeregisterScalableTarget"},
    {"application-autoscaling:DescribeScalableTargets"},
    {"application-autoscaling:DescribeScalingActivities"},
    {"application-autoscaling:DescribeScalingPolicies"},
    {"application-autoscaling:DescribeScheduledActions"},
    {"application-autoscaling:GetPredictiveScalingForecast"},
    {"application-autoscaling:ListTagsForResource", "ListTagsOfScalableTarget"},
    {"application-autoscaling:PutScalingPolicy"},
    {"application-autoscaling:PutScheduledAction"},
    {"application-autoscaling:RegisterScalableTarget"},
    {"application-autoscaling:TagResource", "TagScalableTarget"},
    {"application-autoscaling:UntagResource", "UntagScalableTarget"},
});

struct Target {
  Operation operation;
  // Null for an absent operation.
  Work (*read)(const Field& input, Call call) = nullptr;
};

constexpr Target kUnknownTarget{{"Unknown"}};

// By the header X-Amz-Target.
absl::flat_hash_map<std::string, Target> ListTargets() {
  absl::flat_hash_map<std::string, Target> all;
  const auto add = [&all](Target target) {
    Operation& operation = target.operation;
    std::string header = fmt::format("DynamoDB{}_20120810.{}",
                                     operation.streams_api ? "Streams" : "", operation.name);
    for (const ScalingOperation& scaling : kScalingOperations) {
      if (scaling.row != operation.name) continue;
      header = fmt::format("{}{}", kScalingPrefix, scaling.name());
      operation.action = scaling.action;
    }
    all.insert_or_assign(std::move(header), target);
  };
  for (const std::string_view name : kAbsentOperations) add({{name}});
  for (const ScalingOperation& each : kScalingOperations) add({{each.row}});
  all.emplace(kIdentityTarget, Target{{"GetCallerIdentity"}});
#define ROUNDEL_ADD(Name, model, ...) add({Row<model::Name##Request>::kOperation, Name});
#define ROUNDEL_ADD_OWN(Name) \
  add({{.name = #Name, .action = "dynamodb:" #Name, .borrows = true}, Name});
  ROUNDEL_OPERATIONS(ROUNDEL_ADD, ROUNDEL_SKIP, ROUNDEL_ADD_OWN)
#undef ROUNDEL_ADD
#undef ROUNDEL_ADD_OWN
  return all;
}

const Target& FindTarget(std::string_view header) {
  static const absl::flat_hash_map<std::string, Target> all = ListTargets();
  const auto found = all.find(absl::string_view(header.data(), header.size()));
  return found != all.end() ? found->second : kUnknownTarget;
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

// Any other value is refused when the request is read.
std::string_view CapacityAskedFor(const Field& input) {
  const std::optional<std::string_view> asked = input["ReturnConsumedCapacity"].String();
  if (asked == "INDEXES") return "INDEXES";
  return asked == "TOTAL" ? "TOTAL" : "NONE";
}

absl::StatusOr<Work> Prepare(const Target& target, std::string_view body, Call call) {
  if (&target == &kUnknownTarget) return UnknownOperation();
  if (target.read == nullptr) return NotSupported(target.operation.name);
  Reader reader(body);
  RETURN_IF_ERROR(reader.status());
  if (call.caller != nullptr && call.caller->trace() != nullptr) {
    call.caller->trace()->capacity_returned = target.operation.data && !target.operation.streams_api
                                                  ? CapacityAskedFor(reader.root())
                                                  : "";
  }
  Work work = target.read(reader.root(), call);
  RETURN_IF_ERROR(reader.status());
  return work;
}

}  // namespace

std::string_view TargetOf(std::optional<std::string_view> header, std::string_view body) {
  if (header) return *header;
  return AsksForIdentity(body) ? kIdentityTarget : "";
}

std::string_view SigningNameOf(std::string_view target) {
  if (target == kIdentityTarget) return "sts";
  return target.starts_with(kScalingPrefix) ? "application-autoscaling" : "dynamodb";
}

std::string_view ContentTypeOf(std::string_view target) {
  if (target == kIdentityTarget) return "text/xml";
  return target.starts_with(kScalingPrefix) ? "application/x-amz-json-1.1" : kContentType;
}

Job JobOf(std::string_view target, std::string_view body) {
  return {.operation = FindTarget(target).operation,
          .table = TableIn(body),
          .bytes = body.size(),
          .parsed_bytes = kParsedFactor * body.size()};
}

Response OverloadResponse(const Job& job) {
  Response response = ErrorResponse(RouterOverloaded());
  response.operation = job.operation.name;
  return response;
}

Task<Response> Serve(Router& router, Admission::Ticket& ticket, Request request) {
  const Target& target = FindTarget(request.target);
  if (request.target == kIdentityTarget) {
    Response identity{.body = IdentityXml(request.caller.key_id()),
                      .operation = target.operation.name};
    co_return identity;
  }
  absl::StatusOr<Work> work = Prepare(
      target, request.body,
      {&router, request.request_id, request.host, &request.caller, request.first_attempt, &ticket});
  Response response;
  if (!work.ok()) {
    response = ErrorResponse(work.status());
  } else {
    Work started = *std::move(work);
    absl::StatusOr<std::string> body = co_await started;
    response = body.ok() ? Response{.body = *std::move(body)} : ErrorResponse(body.status());
  }
  response.operation = target.operation.name;
  ticket.NoteMoved(response.body.size());
  co_return response;
}

absl::Status Decode(std::string_view target, std::string_view body) {
  JobOf(target, body);
  return Prepare(FindTarget(target), body, {}).status();
}

}  // namespace roundel::router::dynamodb
