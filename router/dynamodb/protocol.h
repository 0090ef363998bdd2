// DynamoDB's JSON protocol, version 20120810, without its transport.
#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/task.h"
#include "router/scheduler.h"

namespace roundel::router::dynamodb {

inline constexpr std::string_view kContentType = "application/x-amz-json-1.0";

// Parts of two other services of AWS are served too: Application Auto Scaling and STS. These give
// a request's Request::target, the service that it is signed for, and the type of a good answer.
std::string_view TargetOf(std::optional<std::string_view> header, std::string_view body);
std::string_view SigningNameOf(std::string_view target);
std::string_view ContentTypeOf(std::string_view target);

// The views must last until Serve's task ends.
struct Request {
  // The X-Amz-Target header, such as "DynamoDB_20120810.PutItem".
  std::string_view target;
  std::string_view body;
  // The same for every retry of a request, or empty. At most 128 bytes.
  std::string_view request_id;
  // The client says that this is no retry.
  bool first_attempt = false;
  // The Host header if it is printable ASCII, or empty. DescribeEndpoints answers with it.
  std::string_view host;
  Caller caller;
};

struct Response {
  int status = 200;
  std::string body;
  // For metrics: static strings from small fixed sets. An unknown target is "Unknown", and `error`
  // is empty on success.
  std::string_view operation = "Unknown";
  std::string_view error;
};

// What can be told of a request without parsing it. The caller adds whose it is.
Job JobOf(std::string_view target, std::string_view body);
// Runs on the router's loop.
Task<Response> Serve(Router& router, Admission::Ticket& ticket, Request request);
// For a job that was not admitted.
Response OverloadResponse(const Job& job);

// The answer to a failure that router/errors.h describes, such as RouterOverloaded().
Response ErrorResponse(const absl::Status& status);
// The answer to a failure of the transport's own. `name`, such as "InvalidSignatureException", must
// be static; the prefix that AWS gives it in `__type` is added here.
Response ErrorResponse(int status, std::string_view name, std::string_view message);

// Decodes a request as Serve does and carries out nothing. For fuzzing.
absl::Status Decode(std::string_view target, std::string_view body);

}  // namespace roundel::router::dynamodb
