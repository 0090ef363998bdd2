// The requests and responses of statement.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/statement.pb.h"
#include "router/partiql/requests.h"

namespace roundel::router::rpc {

absl::StatusOr<ExecuteStatementRequest> Take(v1::ExecuteStatementRequest& in);
absl::StatusOr<BatchExecuteStatementRequest> Take(v1::BatchExecuteStatementRequest& in);
absl::StatusOr<ExecuteTransactionRequest> Take(v1::ExecuteTransactionRequest& in);

void Fill(ExecuteStatementResponse response, v1::ExecuteStatementResponse& out);
void Fill(BatchExecuteStatementResponse response, v1::BatchExecuteStatementResponse& out);
void Fill(ExecuteTransactionResponse response, v1::ExecuteTransactionResponse& out);

}  // namespace roundel::router::rpc
