// The requests and responses of transaction.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/transaction.pb.h"
#include "router/ops/requests.h"

namespace roundel::router::rpc {

absl::StatusOr<TransactWriteItemsRequest> Take(v1::TransactWriteItemsRequest& in);
absl::StatusOr<TransactGetItemsRequest> Take(v1::TransactGetItemsRequest& in);

void Fill(TransactWriteItemsResponse response, v1::TransactWriteItemsResponse& out);
void Fill(TransactGetItemsResponse response, v1::TransactGetItemsResponse& out);

}  // namespace roundel::router::rpc
