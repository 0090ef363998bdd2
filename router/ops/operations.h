// The operations. Each is in the folder of its subject, and validates in the order that DynamoDB
// does.
#pragma once

#include <absl/status/statusor.h>

#include "base/admission.h"
#include "base/task.h"
#include "cluster/proxy.h"
#include "router/caller.h"
#include "router/ops/requests.h"
#include "router/ops/transactions/transaction_queue.h"

namespace roundel::router {

// What one request runs with.
struct Context {
  Loop& loop;
  cluster::Proxy& proxy;
  Instant deadline;
  bool wait_for_indexes = false;
  Caller caller;
  // As in wire::Request.
  uint64_t first_attempt = 0;
  // Null unless the request has come through a door.
  Admission::Ticket* ticket = nullptr;
  TransactionQueue* transactions = nullptr;
};

template <typename T>
using Answer = Task<absl::StatusOr<T>>;

Answer<WriteResponse> Run(Context context, PutItemRequest request);
Answer<GetItemResponse> Run(Context context, GetItemRequest request);
Answer<WriteResponse> Run(Context context, UpdateItemRequest request);
Answer<WriteResponse> Run(Context context, DeleteItemRequest request);
Answer<PageResponse> Run(Context context, QueryRequest request);
Answer<PageResponse> Run(Context context, ScanRequest request);
Answer<BatchGetItemResponse> Run(Context context, BatchGetItemRequest request);
Answer<BatchWriteItemResponse> Run(Context context, BatchWriteItemRequest request);
Answer<TransactWriteItemsResponse> Run(Context context, TransactWriteItemsRequest request);
Answer<TransactGetItemsResponse> Run(Context context, TransactGetItemsRequest request);

Answer<TableDescription> Run(Context context, CreateTableRequest request);
Answer<DescribeTableResponse> Run(Context context, DescribeTableRequest request);
Answer<ListTablesResponse> Run(Context context, ListTablesRequest request);
Answer<TableDescription> Run(Context context, UpdateTableRequest request);
Answer<TableDescription> Run(Context context, DeleteTableRequest request);
Answer<cluster::Health> Run(Context context, DescribeClusterRequest request);
Answer<DecommissionNodeResponse> Run(Context context, DecommissionNodeRequest request);
Answer<VerifyPartitionResponse> Run(Context context, VerifyPartitionRequest request);
Answer<FinishUpgradeResponse> Run(Context context, FinishUpgradeRequest request);

}  // namespace roundel::router
