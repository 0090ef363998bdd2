// The calls on the cluster itself, to and from their protobuf forms.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/cluster.pb.h"
#include "router/ops/requests.h"

namespace roundel::router::rpc {

absl::StatusOr<DescribeClusterRequest> Take(v1::DescribeClusterRequest& in);
absl::StatusOr<DecommissionNodeRequest> Take(v1::DecommissionNodeRequest& in);
absl::StatusOr<VerifyPartitionRequest> Take(v1::VerifyPartitionRequest& in);
absl::StatusOr<FinishUpgradeRequest> Take(v1::FinishUpgradeRequest& in);

void Fill(const cluster::Health& health, v1::DescribeClusterResponse& out);
void Fill(DecommissionNodeResponse response, v1::DecommissionNodeResponse& out);
void Fill(const VerifyPartitionResponse& response, v1::VerifyPartitionResponse& out);
void Fill(FinishUpgradeResponse response, v1::FinishUpgradeResponse& out);

}  // namespace roundel::router::rpc
