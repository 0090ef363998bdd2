#include "router/errors.h"

#include <absl/strings/cord.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/bytes.h"
#include "base/check.h"
#include "base/status.h"

namespace roundel::router {
namespace {

// Where a code does not say enough, the node's reply travels with the status.
constexpr const char* kReplyPayload = "roundel/reply";
constexpr const char* kReasonsPayload = "roundel/reasons";
constexpr const char* kBackupPayload = "roundel/backup";
constexpr const char* kTrimmedPayload = "roundel/trimmed";
constexpr const char* kExpiredPayload = "roundel/expired";
constexpr const char* kDuplicateMessage = "Duplicate primary key exists in table";
constexpr Duration kConflictRetryAfter = 10ms;
constexpr Duration kUsualRetryAfter = 100ms;

struct NamedCode {
  std::string_view name;
  absl::StatusCode code;
};

// In the order of BackupFault.
constexpr auto kBackupFaults = std::to_array<NamedCode>({
    {"BackupNotFoundException", absl::StatusCode::kNotFound},
    {"BackupInUseException", absl::StatusCode::kFailedPrecondition},
    {"TableNotFoundException", absl::StatusCode::kNotFound},
    {"TableInUseException", absl::StatusCode::kFailedPrecondition},
    {"TableAlreadyExistsException", absl::StatusCode::kAlreadyExists},
    {"PointInTimeRecoveryUnavailableException", absl::StatusCode::kFailedPrecondition},
    {"InvalidRestoreTimeException", absl::StatusCode::kOutOfRange},
    {"ExportNotFoundException", absl::StatusCode::kNotFound},
    {"ImportNotFoundException", absl::StatusCode::kNotFound},
    {"InvalidExportTimeException", absl::StatusCode::kOutOfRange},
    {"ExportConflictException", absl::StatusCode::kFailedPrecondition},
    {"ImportConflictException", absl::StatusCode::kFailedPrecondition},
    {"PolicyNotFoundException", absl::StatusCode::kNotFound},
});

absl::Status WithReply(absl::Status status, const wire::Reply& reply, const wire::Table& table) {
  std::string payload;
  AppendVarint(payload, table.throughput().provisioned() ? 1 : 0);
  AppendSized(payload, table.name());
  const auto index = std::ranges::find(table.indexes(), reply.throttled_index(), &wire::Index::id);
  AppendSized(payload, index != table.indexes().end() ? index->name() : "");
  CHECK(reply.AppendToString(&payload), "no message reaches 2 GiB");
  status.SetPayload(kReplyPayload, absl::Cord(std::move(payload)));
  return status;
}

Error DescribeThrottling(const wire::Reply& reply, bool provisioned, const std::string& table_name,
                         const std::string& index_name) {
  Error error{
      .name = provisioned ? "ProvisionedThroughputExceededException" : "ThrottlingException",
      .retryable = true,
      .retry_after = std::chrono::milliseconds(std::max(reply.retry_after_millis(), 1U))};
  if (!reply.has_throttled_write()) return error;
  error.throttling = ThrottlingReason{
      fmt::format("{}{}{}ThroughputExceeded", reply.throttled_index() != 0 ? "Index" : "Table",
                  reply.throttled_write() ? "Write" : "Read",
                  provisioned ? "Provisioned" : "MaxOnDemand"),
      table_name, index_name};
  return error;
}

Error DescribeReply(const std::string& payload) {
  ByteReader reader(payload);
  const bool provisioned = reader.Varint() != 0;
  const std::string table_name(reader.Sized());
  const std::string index_name(reader.Sized());
  wire::Reply reply;
  CHECK(reply.ParseFromString(std::string(reader.rest())), "WithReply wrote it");

  switch (reply.outcome()) {
    case wire::REQUEST_ID_REUSED:
      return {.name = "IdempotentParameterMismatchException"};
    case wire::IN_USE:
      return {.name = "ResourceInUseException"};
    case wire::LIMIT_EXCEEDED:
      return {.name = "LimitExceededException"};
    case wire::DISK_FULL:
      return {.name = "DiskFullException", .retryable = true, .retry_after = 1s};
    case wire::LOCKED:
      return {.name = "TransactionConflictException",
              .retryable = true,
              .retry_after = kConflictRetryAfter};
    case wire::IN_PROGRESS:
      return {.name = "TransactionInProgressException",
              .retryable = true,
              .retry_after = kUsualRetryAfter,
              .outcome_unknown = true};
    case wire::THROTTLED:
      return DescribeThrottling(reply, provisioned, table_name, index_name);
    default:
      break;
  }
  Error error{.name = "ConditionalCheckFailedException"};
  error.consumed = ConsumedCapacity{table_name, reply.charge().units(), reply.charge().bytes()};
  if (reply.has_item()) error.item.emplace(reply.item());
  return error;
}

Error DescribeReasons(const std::string& payload) {
  Error error{.name = "TransactionCanceledException", .retryable = true};
  for (ByteReader reader(payload); !reader.at_end();) {
    CancellationReason reason{std::string(reader.Sized()), std::string(reader.Sized())};
    if (reader.Varint() != 0) reason.item.emplace(std::string(reader.Sized()));
    if (reason.code == "ConditionalCheckFailed" || reason.code == "ValidationError" ||
        reason.code == "DuplicateItem") {
      error.retryable = false;
    }
    error.cancellation_reasons.push_back(std::move(reason));
  }
  if (error.retryable) error.retry_after = kConflictRetryAfter;
  return error;
}

absl::Status Throttled(const wire::Reply& reply, const wire::Table& table) {
  if (!table.throughput().provisioned()) {
    return absl::ResourceExhaustedError(
        "Throughput exceeds the maximum OnDemandThroughput configured on table or index");
  }
  return absl::ResourceExhaustedError(
      reply.throttled_index() == 0
          ? "The level of configured provisioned throughput for the table was exceeded. Consider "
            "increasing your provisioning level with the UpdateTable API."
          : "The level of configured provisioned throughput for one or more global secondary "
            "indexes of the table was exceeded. Consider increasing your provisioning level for "
            "the under-provisioned global secondary indexes with the UpdateTable API");
}

}  // namespace

Error DescribeError(const absl::Status& status) {
  if (auto payload = status.GetPayload(kReplyPayload)) {
    Error error = DescribeReply(std::string(*payload));
    if (absl::IsAlreadyExists(status)) error.name = "DuplicateItemException";
    return error;
  }
  if (auto payload = status.GetPayload(kReasonsPayload)) {
    return DescribeReasons(std::string(*payload));
  }
  if (auto payload = status.GetPayload(kBackupPayload)) {
    return {.name = kBackupFaults.at(payload->Flatten().front()).name};
  }
  if (status.GetPayload(kTrimmedPayload)) return {.name = "TrimmedDataAccessException"};
  if (status.GetPayload(kExpiredPayload)) return {.name = "ExpiredIteratorException"};
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return {.name = "ValidationException"};
    case absl::StatusCode::kNotFound:
      return {.name = "ResourceNotFoundException"};
    case absl::StatusCode::kAlreadyExists:
      return {.name = "ResourceInUseException"};
    case absl::StatusCode::kUnauthenticated:
      return {.name = "UnrecognizedClientException"};
    case absl::StatusCode::kPermissionDenied:
      return {.name = "AccessDeniedException"};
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

absl::Status BackupError(BackupFault fault, std::string_view message) {
  absl::Status status(kBackupFaults.at(static_cast<size_t>(fault)).code, std::string(message));
  status.SetPayload(kBackupPayload, absl::Cord(std::string(1, static_cast<char>(fault))));
  return status;
}

absl::Status TrimmedData() {
  absl::Status status = absl::OutOfRangeError(
      "The operation attempted to read past the oldest stream record in a shard");
  status.SetPayload(kTrimmedPayload, absl::Cord());
  return status;
}

absl::Status ExpiredIterator() {
  absl::Status status =
      absl::FailedPreconditionError("The shard iterator has expired: it lasts for 15 minutes");
  status.SetPayload(kExpiredPayload, absl::Cord());
  return status;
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
    case wire::NO_SUCH_INDEX:
      return absl::NotFoundError(reply.message());
    case wire::IN_USE:
    case wire::LIMIT_EXCEEDED:
      return WithReply(absl::FailedPreconditionError(reply.message()), reply, table);
    case wire::DISK_FULL:
      return WithReply(absl::ResourceExhaustedError(reply.message()), reply, table);
    case wire::NO_RECOVERY:
      return BackupError(BackupFault::kNoRecovery, reply.message());
    case wire::OUTSIDE_WINDOW:
      return BackupError(BackupFault::kOutsideWindow, reply.message());
    case wire::LOCKED:
      return WithReply(absl::AbortedError("Transaction is ongoing for the item"), reply, table);
    case wire::IN_PROGRESS:
      return WithReply(
          absl::AbortedError("The transaction with the given request token is already in progress"),
          reply, table);
    case wire::CONDITION_FAILED:
      return WithReply(absl::FailedPreconditionError("The conditional request failed"), reply,
                       table);
    case wire::THROTTLED:
      return WithReply(Throttled(reply, table), reply, table);
    case wire::REQUEST_ID_REUSED:
      return WithReply(Invalid("The request id was already used for a different request"), reply,
                       table);
    default:
      return absl::InternalError(
          fmt::format("A node answered {}", wire::Outcome_Name(reply.outcome())));
  }
}

CancellationReason ReasonOf(const wire::Reply& reply, const wire::Table& table) {
  const absl::Status status = StatusOf(reply, table);
  CancellationReason reason = ReasonOf(status);
  if (reply.outcome() == wire::CONDITION_FAILED) {
    reason.code = "ConditionalCheckFailed";
    reason.item = DescribeError(status).item;
  } else if (reply.outcome() == wire::LOCKED) {
    reason.code = "TransactionConflict";
  } else if (reply.outcome() == wire::THROTTLED) {
    reason.code =
        table.throughput().provisioned() ? "ProvisionedThroughputExceeded" : "ThrottlingError";
  }
  return reason;
}

CancellationReason ReasonOf(const absl::Status& status) {
  return {status.ok() ? "None" : "ValidationError", std::string(MessageOf(status))};
}

absl::Status TransactionCancelled(const std::vector<CancellationReason>& reasons) {
  std::string payload;
  std::vector<std::string> codes;
  for (const auto& [code, message, item] : reasons) {
    AppendSized(payload, code);
    AppendSized(payload, message);
    AppendVarint(payload, item ? 1 : 0);
    if (item) AppendSized(payload, item->bytes());
    codes.push_back(code);
  }
  absl::StatusCode code = absl::StatusCode::kAborted;
  if (std::ranges::count(codes, "DuplicateItem") > 0) code = absl::StatusCode::kAlreadyExists;
  if (std::ranges::count(codes, "ConditionalCheckFailed") > 0) {
    code = absl::StatusCode::kFailedPrecondition;
  }
  if (std::ranges::count(codes, "ValidationError") > 0) code = absl::StatusCode::kInvalidArgument;
  absl::Status status(
      code, fmt::format("Transaction cancelled, please refer cancellation reasons for specific "
                        "reasons [{}]",
                        absl::StrJoin(codes, ", ")));
  status.SetPayload(kReasonsPayload, absl::Cord(std::move(payload)));
  return status;
}

absl::Status AsFailureOfInsert(const absl::Status& failure) {
  if (DescribeError(failure).name != "ConditionalCheckFailedException") return failure;
  absl::Status duplicate = absl::AlreadyExistsError(kDuplicateMessage);
  duplicate.SetPayload(kReplyPayload, *failure.GetPayload(kReplyPayload));
  return duplicate;
}

CancellationReason AsFailureOfInsert(CancellationReason reason) {
  if (reason.code != "ConditionalCheckFailed") return reason;
  return {"DuplicateItem", kDuplicateMessage, std::move(reason.item)};
}

absl::Status TokenMismatch() {
  wire::Reply reply;
  reply.set_outcome(wire::REQUEST_ID_REUSED);
  return WithReply(Invalid("The ClientRequestToken was already used for a different request"),
                   reply, {});
}

}  // namespace roundel::router
