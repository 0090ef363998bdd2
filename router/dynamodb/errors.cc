#include "router/dynamodb/errors.h"

#include <absl/strings/cord.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/dynamodb/protocol.h"
#include "router/dynamodb/table_json.h"
#include "router/dynamodb/writer.h"
#include "router/errors.h"

namespace roundel::router::dynamodb {
namespace {

constexpr const char* kSerializationPayload = "roundel/serialization";
constexpr const char* kUnknownOperationPayload = "roundel/unknown-operation";
constexpr const char* kAccessDeniedPayload = "roundel/access-denied";
constexpr const char* kObjectNotFoundPayload = "roundel/object-not-found";

// These come from AWS's framework and not from DynamoDB.
constexpr auto kFrameworkErrors = std::to_array<std::string_view>(
    {"AccessDeniedException", "IncompleteSignatureException", "InvalidSignatureException",
     "MissingAuthenticationTokenException", "SerializationException", "UnknownOperationException",
     "UnrecognizedClientException"});
// These have a "Message" where the rest have a "message".
constexpr auto kCapitalisedErrors = std::to_array<std::string_view>(
    {"IdempotentParameterMismatchException", "SerializationException",
     "TransactionCanceledException", "TransactionInProgressException"});

absl::Status Marked(std::string_view message, const char* payload) {
  absl::Status status = Invalid("{}", message);
  status.SetPayload(payload, absl::Cord());
  return status;
}

std::string_view NamespaceOf(std::string_view name) {
  if (name == "ValidationException") return "com.amazon.coral.validate";
  if (name == "ThrottlingException") return "com.amazon.coral.availability";
  if (std::ranges::count(kFrameworkErrors, name) > 0) return "com.amazon.coral.service";
  return "com.amazonaws.dynamodb.v20120810";
}

int HttpStatusOf(std::string_view name) {
  if (name == "InternalServerError") return 500;
  return name == "ServiceUnavailable" ? 503 : 400;
}

Writer BeginError(std::string_view name, std::string_view message) {
  Writer out;
  out.Key("__type").String(fmt::format("{}#{}", NamespaceOf(name), name));
  if (!message.empty()) {
    out.Key(std::ranges::count(kCapitalisedErrors, name) > 0 ? "Message" : "message");
    out.String(message);
  }
  return out;
}

void WriteReasons(Writer& out, const std::vector<CancellationReason>& reasons) {
  out.Key("CancellationReasons").BeginArray();
  for (const CancellationReason& reason : reasons) {
    out.BeginObject().Key("Code").String(reason.code);
    if (!reason.message.empty()) out.Key("Message").String(reason.message);
    if (reason.item) out.Key("Item").Item(*reason.item);
    out.EndObject();
  }
  out.EndArray();
}

void WriteThrottlingReason(Writer& out, std::string_view error, const ThrottlingReason& why) {
  const std::string index = why.index_name.empty() ? "" : "/index/" + why.index_name;
  out.Key(error == "ThrottlingException" ? "throttlingReasons" : "ThrottlingReasons");
  out.BeginArray().BeginObject().Key("reason").String(why.reason);
  out.Key("resource").String(TableArnOf(why.table_name + index)).EndObject().EndArray();
}

}  // namespace

absl::Status SerializationError(std::string_view message) {
  return Marked(message, kSerializationPayload);
}

absl::Status UnknownOperation() { return Marked("", kUnknownOperationPayload); }

absl::Status AccessDenied(std::string_view message) {
  return Marked(message, kAccessDeniedPayload);
}

absl::Status AsBrokenConstraint(std::string_view message) {
  return Invalid("1 validation error detected: {}", message);
}

absl::Status ObjectNotFound(std::string_view message) {
  return Marked(message, kObjectNotFoundPayload);
}

absl::Status NotSupported(std::string_view what) {
  return Invalid("{} is not supported by Roundel", what);
}

Response ErrorResponse(const absl::Status& status) {
  Error error = DescribeError(status);
  if (status.GetPayload(kSerializationPayload)) error.name = "SerializationException";
  if (status.GetPayload(kUnknownOperationPayload)) error.name = "UnknownOperationException";
  if (status.GetPayload(kAccessDeniedPayload)) error.name = "AccessDeniedException";
  if (status.GetPayload(kObjectNotFoundPayload)) error.name = "ObjectNotFoundException";
  // Not every SDK retries the first name. The metrics keep it, to tell overload from a table's
  // limit.
  const bool overload = error.name == "RequestLimitExceeded";
  Writer out = BeginError(overload ? "ThrottlingException" : error.name, MessageOf(status));
  if (error.item) out.Key("Item").Item(*error.item);
  if (error.throttling) WriteThrottlingReason(out, error.name, *error.throttling);
  if (!error.cancellation_reasons.empty()) WriteReasons(out, error.cancellation_reasons);
  return {.status = HttpStatusOf(error.name), .body = std::move(out).Finish(), .error = error.name};
}

Response ErrorResponse(int status, std::string_view name, std::string_view message) {
  // It may quote a header, which need not be UTF-8.
  std::string ascii(message);
  std::ranges::replace_if(ascii, [](char c) { return static_cast<uint8_t>(c) >= 0x80; }, '?');
  return {.status = status, .body = BeginError(name, ascii).Finish(), .error = name};
}

}  // namespace roundel::router::dynamodb
