// What a caller must be allowed for each request to run. router/caller.h has the default.
#pragma once

#include <absl/status/status.h>

#include "router/caller.h"

namespace roundel::router {

struct BatchExecuteStatementRequest;
struct BatchGetItemRequest;
struct BatchWriteItemRequest;
struct CreateTableRequest;
struct DeleteItemRequest;
struct DeleteTableRequest;
struct DescribeClusterRequest;
struct DescribeStreamRequest;
struct DescribeTableRequest;
struct DescribeTimeToLiveRequest;
struct ExecuteStatementRequest;
struct ExecuteTransactionRequest;
struct GetItemRequest;
struct GetRecordsRequest;
struct GetShardIteratorRequest;
struct InspectTableRequest;
struct ListStreamsRequest;
struct ListTablesRequest;
struct PutItemRequest;
struct QueryRequest;
struct ScanRequest;
struct SubscribeRequest;
struct TransactGetItemsRequest;
struct TransactWriteItemsRequest;
struct UpdateItemRequest;
struct UpdateTableRequest;
struct UpdateTimeToLiveRequest;

// Items.
absl::Status Authorize(const Caller& caller, const GetItemRequest& request);
absl::Status Authorize(const Caller& caller, const QueryRequest& request);
absl::Status Authorize(const Caller& caller, const ScanRequest& request);
absl::Status Authorize(const Caller& caller, const BatchGetItemRequest& request);
absl::Status Authorize(const Caller& caller, const TransactGetItemsRequest& request);
absl::Status Authorize(const Caller& caller, const PutItemRequest& request);
absl::Status Authorize(const Caller& caller, const UpdateItemRequest& request);
absl::Status Authorize(const Caller& caller, const DeleteItemRequest& request);
absl::Status Authorize(const Caller& caller, const BatchWriteItemRequest& request);
absl::Status Authorize(const Caller& caller, const TransactWriteItemsRequest& request);

// Tables.
absl::Status Authorize(const Caller& caller, const DescribeTableRequest& request);
absl::Status Authorize(const Caller& caller, const InspectTableRequest& request);
absl::Status Authorize(const Caller& caller, const DescribeTimeToLiveRequest& request);
absl::Status Authorize(const Caller& caller, const CreateTableRequest& request);
absl::Status Authorize(const Caller& caller, const UpdateTableRequest& request);
absl::Status Authorize(const Caller& caller, const UpdateTimeToLiveRequest& request);
absl::Status Authorize(const Caller& caller, const DeleteTableRequest& request);

// Streams.
absl::Status Authorize(const Caller& caller, const DescribeStreamRequest& request);
absl::Status Authorize(const Caller& caller, const GetShardIteratorRequest& request);
absl::Status Authorize(const Caller& caller, const SubscribeRequest& request);
absl::Status Authorize(const Caller& caller, const ListStreamsRequest& request);

// Any key may start these. They ask about each table once they know which it is.
absl::Status Authorize(const Caller& caller, const ListTablesRequest& request);
absl::Status Authorize(const Caller& caller, const GetRecordsRequest& request);
absl::Status Authorize(const Caller& caller, const ExecuteStatementRequest& request);
absl::Status Authorize(const Caller& caller, const BatchExecuteStatementRequest& request);
absl::Status Authorize(const Caller& caller, const ExecuteTransactionRequest& request);

// It names no table.
absl::Status Authorize(const Caller& caller, const DescribeClusterRequest& request);

}  // namespace roundel::router
