#include "router/access_rules.h"

#include "base/status.h"
#include "router/ops/requests.h"
#include "router/ops/streams/streams.h"
#include "router/ops/streams/subscribe.h"
#include "router/ops/tables/inspect_table.h"
#include "router/ops/tables/time_to_live.h"
#include "router/partiql/requests.h"

namespace roundel::router {
namespace {

// One part that is not allowed refuses the whole request.
absl::Status RequireForEach(const Caller& caller, Role role, const auto& parts) {
  for (const auto& part : parts) RETURN_IF_ERROR(caller.Require(role, part.table_name));
  return caller.RequireOverSomeTables(role);
}

}  // namespace

absl::Status Authorize(const Caller& caller, const GetItemRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const QueryRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const ScanRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const BatchGetItemRequest& request) {
  return RequireForEach(caller, Role::kReadOnly, request.tables);
}

absl::Status Authorize(const Caller& caller, const TransactGetItemsRequest& request) {
  return RequireForEach(caller, Role::kReadOnly, request.gets);
}

absl::Status Authorize(const Caller& caller, const PutItemRequest& request) {
  return caller.Require(Role::kReadWrite, request.table_name);
}

absl::Status Authorize(const Caller& caller, const UpdateItemRequest& request) {
  return caller.Require(Role::kReadWrite, request.table_name);
}

absl::Status Authorize(const Caller& caller, const DeleteItemRequest& request) {
  return caller.Require(Role::kReadWrite, request.table_name);
}

absl::Status Authorize(const Caller& caller, const BatchWriteItemRequest& request) {
  return RequireForEach(caller, Role::kReadWrite, request.writes);
}

absl::Status Authorize(const Caller& caller, const TransactWriteItemsRequest& request) {
  return RequireForEach(caller, Role::kReadWrite, request.writes);
}

absl::Status Authorize(const Caller& caller, const DescribeTableRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const InspectTableRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const DescribeTimeToLiveRequest& request) {
  return caller.Require(Role::kReadOnly, request.table_name);
}

absl::Status Authorize(const Caller& caller, const CreateTableRequest& request) {
  return caller.Require(Role::kAdmin, request.table.name);
}

absl::Status Authorize(const Caller& caller, const UpdateTableRequest& request) {
  return caller.Require(Role::kAdmin, request.table_name);
}

absl::Status Authorize(const Caller& caller, const UpdateTimeToLiveRequest& request) {
  return caller.Require(Role::kAdmin, request.table_name);
}

absl::Status Authorize(const Caller& caller, const DeleteTableRequest& request) {
  return caller.Require(Role::kAdmin, request.table_name);
}

absl::Status Authorize(const Caller& caller, const DescribeStreamRequest& request) {
  return caller.Require(Role::kReadOnly, request.stream.table_name);
}

absl::Status Authorize(const Caller& caller, const GetShardIteratorRequest& request) {
  return caller.Require(Role::kReadOnly, request.stream.table_name);
}

absl::Status Authorize(const Caller& caller, const SubscribeRequest& request) {
  return caller.Require(Role::kReadOnly, request.stream.table_name);
}

absl::Status Authorize(const Caller& caller, const ListStreamsRequest& request) {
  if (request.table_name) return caller.Require(Role::kReadOnly, *request.table_name);
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const ListTablesRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const GetRecordsRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const ExecuteStatementRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const BatchExecuteStatementRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const ExecuteTransactionRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

absl::Status Authorize(const Caller& caller, const DescribeClusterRequest& /*request*/) {
  return caller.RequireOverSomeTables(Role::kReadOnly);
}

}  // namespace roundel::router
