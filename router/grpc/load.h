// The request and response of load.proto. values.h explains Take and Fill.
#pragma once

#include <absl/status/statusor.h>

#include "roundel/v1/load.pb.h"
#include "router/ops/admin/load.h"

namespace roundel::router::rpc {

absl::StatusOr<DescribeLoadRequest> Take(v1::DescribeLoadRequest& in);
void Fill(DescribeLoadResponse response, v1::DescribeLoadResponse& out);

}  // namespace roundel::router::rpc
