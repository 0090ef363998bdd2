// The requests and responses of item.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/item.pb.h"
#include "router/ops/requests.h"

namespace roundel::router::rpc {

absl::StatusOr<PutItemRequest> Take(v1::PutItemRequest& in);
absl::StatusOr<GetItemRequest> Take(v1::GetItemRequest& in);
absl::StatusOr<UpdateItemRequest> Take(v1::UpdateItemRequest& in);
absl::StatusOr<DeleteItemRequest> Take(v1::DeleteItemRequest& in);
absl::StatusOr<QueryRequest> Take(v1::QueryRequest& in);
absl::StatusOr<ScanRequest> Take(v1::ScanRequest& in);
absl::StatusOr<BatchGetItemRequest> Take(v1::BatchGetItemRequest& in);
absl::StatusOr<BatchWriteItemRequest> Take(v1::BatchWriteItemRequest& in);

void Fill(WriteResponse response, v1::PutItemResponse& out);
void Fill(GetItemResponse response, v1::GetItemResponse& out);
void Fill(WriteResponse response, v1::UpdateItemResponse& out);
void Fill(WriteResponse response, v1::DeleteItemResponse& out);
void Fill(PageResponse page, v1::QueryResponse& out);
void Fill(PageResponse page, v1::ScanResponse& out);
void Fill(BatchGetItemResponse response, v1::BatchGetItemResponse& out);
void Fill(BatchWriteItemResponse response, v1::BatchWriteItemResponse& out);

}  // namespace roundel::router::rpc
