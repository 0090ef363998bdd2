// The requests and responses of table.proto and cluster.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/cluster.pb.h"
#include "roundel/v1/table.pb.h"
#include "router/ops/requests.h"

namespace roundel::router::rpc {

absl::StatusOr<Throughput> ThroughputOf(const v1::Throughput& in);
void Fill(const TableDescription& table, v1::TableDescription& out);

absl::StatusOr<CreateTableRequest> Take(v1::CreateTableRequest& in);
absl::StatusOr<DescribeTableRequest> Take(v1::DescribeTableRequest& in);
absl::StatusOr<ListTablesRequest> Take(v1::ListTablesRequest& in);
absl::StatusOr<UpdateTableRequest> Take(v1::UpdateTableRequest& in);
absl::StatusOr<DeleteTableRequest> Take(v1::DeleteTableRequest& in);

void Fill(const TableDescription& table, v1::CreateTableResponse& out);
void Fill(const DescribeTableResponse& response, v1::DescribeTableResponse& out);
void Fill(const ListTablesResponse& response, v1::ListTablesResponse& out);
void Fill(const TableDescription& table, v1::UpdateTableResponse& out);
void Fill(const TableDescription& table, v1::DeleteTableResponse& out);

}  // namespace roundel::router::rpc
