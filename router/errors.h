// DynamoDB's errors, as statuses whose codes are those that the gRPC API ends with.
//
// An InvalidArgument status from anywhere is a ValidationException, and the three failures of
// cluster::Proxy need no translation. Any other status that was not made here is our own fault.
#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "item/encoded.h"
#include "roundel/wire/request.pb.h"
#include "router/ops/items/requests.h"

namespace roundel::router {

// Why one item of a transaction did not go ahead.
struct CancellationReason {
  // "None", "ConditionalCheckFailed", "TransactionConflict", "ProvisionedThroughputExceeded",
  // "ThrottlingError", "ValidationError" or "DuplicateItem".
  std::string code;
  // Empty for "None".
  std::string message;
  std::optional<item::EncodedItem> item;
};

// Whose capacity a throttled request lacked. The fields are those of v1::ThrottlingReason.
struct ThrottlingReason {
  std::string reason;
  std::string table_name;
  std::string index_name;
};

// What a front door tells its client about a failure, beside the status's code and message.
struct Error {
  // DynamoDB's name for it, from a small fixed set.
  std::string_view name;
  bool retryable = false;
  Duration retry_after{};
  // If not, the request changed nothing.
  bool outcome_unknown = false;
  // For a failed condition: the item if it was asked for, and the cost.
  std::optional<item::EncodedItem> item;
  std::optional<ConsumedCapacity> consumed;
  // For a TransactionCanceledException: one for each item of the request.
  std::vector<CancellationReason> cancellation_reasons;
  std::optional<ThrottlingReason> throttling;
};

Error DescribeError(const absl::Status& status);

// For a request on items, and for one on the table itself.
absl::Status ResourceNotFound();
absl::Status TableNotFound(std::string_view name);
absl::Status TableExists(std::string_view name);

// The operations on backups, exports and imports have names of their own for these.
enum class BackupFault : uint8_t {
  kNoBackup,
  kBackupInUse,
  kNoTable,
  kTableInUse,
  kTableExists,
  kNoRecovery,
  kOutsideWindow,
  kNoExport,
  kNoImport,
  kExportTime,
  kExportConflict,
  kImportConflict,
  kNoPolicy,
};
absl::Status BackupError(BackupFault fault, std::string_view message);

// For a read of a stream.
absl::Status TrimmedData();
absl::Status ExpiredIterator();

// The router has no room for the request, or takes no more.
absl::Status RouterOverloaded();
absl::Status RouterStopping();

// What a node's reply to a request about `table` means for the client: OK if its outcome is.
absl::Status StatusOf(const wire::Reply& reply, const wire::Table& table);
// The same as the reason for one item of a transaction.
CancellationReason ReasonOf(const wire::Reply& reply, const wire::Table& table);
// The reason for an item that is invalid, or "None" if `status` is OK.
CancellationReason ReasonOf(const absl::Status& status);
absl::Status TransactionCancelled(const std::vector<CancellationReason>& reasons);
absl::Status TokenMismatch();

// The condition of PartiQL's INSERT fails as a duplicate item. Other failures stay as they are.
absl::Status AsFailureOfInsert(const absl::Status& failure);
CancellationReason AsFailureOfInsert(CancellationReason reason);

}  // namespace roundel::router
