#include "router/errors.h"

#include <absl/strings/cord.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "base/bytes.h"
#include "base/check.h"
#include "base/status.h"
#include "item/codec.h"

namespace roundel::router {
namespace {

// Where a code does not say enough, the node's reply travels with the status.
constexpr const char* kReplyPayload = "roundel/reply";
constexpr Duration kUsualRetryAfter = 100ms;

absl::Status WithReply(absl::Status status, const wire::Reply& reply, const wire::Table& table) {
  std::string payload;
  AppendVarint(payload, table.throughput().provisioned() ? 1 : 0);
  AppendSized(payload, table.name());
  reply.AppendToString(&payload);
  status.SetPayload(kReplyPayload, absl::Cord(std::move(payload)));
  return status;
}

Error DescribeReply(const std::string& payload) {
  ByteReader reader(payload);
  const bool provisioned = reader.Varint() != 0;
  const std::string table_name(reader.Sized());
  wire::Reply reply;
  CHECK(reply.ParseFromString(std::string(reader.rest())), "WithReply wrote it");

  if (reply.outcome() == wire::REQUEST_ID_REUSED) {
    return {.name = "IdempotentParameterMismatchException"};
  }
  if (reply.outcome() == wire::THROTTLED) {
    return {.name = provisioned ? "ProvisionedThroughputExceededException" : "ThrottlingException",
            .retryable = true,
            .retry_after = std::chrono::milliseconds(std::max(reply.retry_after_millis(), 1U))};
  }
  Error error{.name = "ConditionalCheckFailedException"};
  error.consumed = ConsumedCapacity{table_name, reply.charge().units(), reply.charge().bytes()};
  if (reply.has_item()) {
    if (auto item = item::DecodeItem(reply.item()); item.ok()) error.item = *std::move(item);
  }
  return error;
}

absl::Status Throttled(const wire::Table& table) {
  return absl::ResourceExhaustedError(
      table.throughput().provisioned()
          ? "The level of configured provisioned throughput for the table was exceeded. Consider "
            "increasing your provisioning level with the UpdateTable API."
          : "Throughput exceeds the maximum OnDemandThroughput configured on table or index");
}

}  // namespace

Error DescribeError(const absl::Status& status) {
  if (auto payload = status.GetPayload(kReplyPayload)) return DescribeReply(std::string(*payload));
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return {.name = "ValidationException"};
    case absl::StatusCode::kNotFound:
      return {.name = "ResourceNotFoundException"};
    case absl::StatusCode::kAlreadyExists:
      return {.name = "ResourceInUseException"};
    case absl::StatusCode::kResourceExhausted:
      return {.name = "RequestLimitExceeded", .retryable = true, .retry_after = kUsualRetryAfter};
    case absl::StatusCode::kUnavailable:
      return {.name = "ServiceUnavailable", .retryable = true, .retry_after = kUsualRetryAfter};
    case absl::StatusCode::kDeadlineExceeded:
      return {.name = "InternalServerError",
              .retryable = true,
              .retry_after = kUsualRetryAfter,
              .outcome_unknown = true};
    default:
      // A fault of ours may have come after the write.
      return {.name = "InternalServerError", .outcome_unknown = true};
  }
}

absl::Status ResourceNotFound() { return absl::NotFoundError("Requested resource not found"); }

absl::Status TableNotFound(std::string_view name) {
  return absl::NotFoundError(
      fmt::format("Requested resource not found: Table: {} not found", name));
}

absl::Status TableExists(std::string_view name) {
  return absl::AlreadyExistsError(fmt::format("Table already exists: {}", name));
}

absl::Status RouterOverloaded() {
  return absl::ResourceExhaustedError("The router has too many requests in flight");
}

absl::Status RouterStopping() { return absl::UnavailableError("The router is stopping"); }

absl::Status StatusOf(const wire::Reply& reply, const wire::Table& table) {
  switch (reply.outcome()) {
    case wire::OK:
      return absl::OkStatus();
    case wire::INVALID:
      return absl::InvalidArgumentError(reply.message());
    case wire::NO_SUCH_TABLE:
      return ResourceNotFound();
    case wire::CONDITION_FAILED:
      return WithReply(absl::FailedPreconditionError("The conditional request failed"), reply,
                       table);
    case wire::THROTTLED:
      return WithReply(Throttled(table), reply, table);
    case wire::REQUEST_ID_REUSED:
      return WithReply(Invalid("The request id was already used for a different request"), reply,
                       table);
    default:
      return absl::InternalError(
          fmt::format("A node answered {}", wire::Outcome_Name(reply.outcome())));
  }
}

}  // namespace roundel::router
