#include "router/console/api.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/protobuf_compat.h"
#include "base/status.h"
#include "router/grpc/dispatch.h"
#include "router/grpc/methods.h"
#include "router/keyring.h"

namespace roundel::router::console {
namespace {

constexpr size_t kMaxCallBytes = 64 << 10;

// These speak DynamoDB's JSON, and those the JSON form of roundel.v1's messages.
constexpr auto kDynamoDbCalls = std::to_array<std::string_view>({"DescribeTable", "Query", "Scan"});
constexpr auto kNativeCalls = std::to_array<std::string_view>({"DescribeCluster", "DescribeLoad"});

Task<dynamodb::Response> CallNative(Router& router, Admission::Ticket& ticket, const Caller& caller,
                                    std::string_view operation, const std::string& body) {
  namespace util = google::protobuf::util;
  const rpc::Method& method = *std::ranges::find(rpc::Methods(), operation, &rpc::Method::name);
  v1::PipelineRequest in;
  if (!util::JsonStringToMessage(body, &method.RequestIn(in)).ok()) {
    co_return dynamodb::ErrorResponse(
        400, "SerializationException",
        fmt::format("The body is not a {}Request in JSON", operation));
  }
  v1::PipelineResponse out;
  const absl::Status status = co_await rpc::Dispatch(router, caller, in, out, ticket);
  if (!status.ok()) co_return dynamodb::ErrorResponse(status);

  // Items are in the message only as bytes.
  CHECK(out.ParseFromString(out.SerializeAsString()), "the router's own message is malformed");
  util::JsonPrintOptions options;
  PrintDefaultValues(options);
  dynamodb::Response response;
  const bool printed =
      util::MessageToJsonString(method.ResponseIn(out), &response.body, options).ok();
  if (!printed)
    co_return dynamodb::ErrorResponse(absl::InternalError("cannot write the answer as JSON"));
  co_return response;
}

Task<> Call(Router& router, Admission::Ticket& ticket, std::string_view operation,
            dynamodb::Request call, const std::string& body, dynamodb::Response& response) {
  if (std::ranges::count(kNativeCalls, operation) > 0) {
    response = co_await CallNative(router, ticket, call.caller, operation, body);
  } else {
    response = co_await dynamodb::Serve(router, ticket, std::move(call));
  }
}

}  // namespace

Task<dynamodb::Response> AnswerCall(Scheduler& scheduler, std::string_view operation,
                                    const net::http::Message& request) {
  const Credentials credentials = CredentialsIn(request.headers.Find("authorization").value_or(""));
  const absl::StatusOr<Caller> caller = co_await scheduler.router().keyring().Identify(credentials);
  if (!caller.ok()) {
    dynamodb::Response refusal = dynamodb::ErrorResponse(caller.status());
    if (absl::IsUnauthenticated(caller.status())) refusal.status = 401;
    co_return refusal;
  }
  if (request.body.size() > kMaxCallBytes) {
    co_return dynamodb::ErrorResponse(
        413, "RequestEntityTooLarge",
        fmt::format("The request's body exceeds {} bytes", kMaxCallBytes));
  }

  if (std::ranges::count(kNativeCalls, operation) + std::ranges::count(kDynamoDbCalls, operation) ==
      0) {
    co_return dynamodb::ErrorResponse(404, "UnknownOperationException",
                                      "The console has no such operation, and changes nothing");
  }
  const std::string target = fmt::format("DynamoDB_20120810.{}", operation);
  Job job = dynamodb::JobOf(target, request.body);
  job.key_id = caller->key_id();
  Admission::Ticket ticket(scheduler.admission(), scheduler.RequestFor(job));
  const bool admitted = co_await ticket;
  if (!admitted) co_return dynamodb::OverloadResponse(job);
  dynamodb::Response response;
  const auto serve = [&](Router& router) {
    return Call(router, ticket, operation,
                {.target = target, .body = request.body, .caller = *caller}, request.body,
                response);
  };
  Task<> running = scheduler.Run(ticket, serve);
  co_await running;
  co_return response;
}

}  // namespace roundel::router::console
