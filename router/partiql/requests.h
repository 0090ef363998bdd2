// The operations that run PartiQL (docs/partiql.md), for Router::Execute. The fields mean what
// their namesakes in proto/roundel/v1/statement.proto do.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "item/value.h"
#include "router/ops/items/requests.h"

namespace roundel::router {

inline constexpr size_t kMaxBatchStatements = 25;

struct StatementRequest {
  std::string text;
  item::List parameters;
  // Why a door could not decode the parameters, which in a batch fails only this statement.
  absl::Status parameter_fault;
  bool consistent_read = false;
  bool return_item_on_condition_failure = false;
};

struct ExecuteStatementResponse {
  std::vector<item::EncodedItem> items;
  std::optional<std::string> next_token;
  ConsumedCapacity consumed;
  std::vector<std::string> columns;
  bool wrote = false;
};

struct ExecuteStatementRequest {
  StatementRequest statement;
  std::optional<int64_t> limit;
  std::optional<std::string> next_token;
  std::string request_id;
  // Refuses a write that has a limit. gRPC lets a shell send its page size with any statement.
  bool limit_needs_select = false;
};

struct StatementResult {
  absl::Status status;
  // Empty if the statement was refused before it ran.
  std::string table_name;
  std::optional<item::EncodedItem> item;
};

struct BatchExecuteStatementResponse {
  // One for each statement.
  std::vector<StatementResult> results;
  std::vector<ConsumedCapacity> consumed;
};

struct BatchExecuteStatementRequest {
  std::vector<StatementRequest> statements;
  std::string request_id;
};

struct ExecuteTransactionResponse {
  // One for each SELECT.
  std::vector<std::optional<item::EncodedItem>> items;
  std::vector<ConsumedCapacity> consumed;
  bool replayed = false;
};

struct ExecuteTransactionRequest {
  std::vector<StatementRequest> statements;
  std::string client_request_token;
  // A TransactWriteItems with the same token is another transaction.
  bool token_of_its_own = false;
};

}  // namespace roundel::router
