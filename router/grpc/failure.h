// The error model of error.proto.
#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "roundel/v1/error.pb.h"

namespace roundel::router::rpc {

// Returns the error's name.
std::string_view FillFailure(const absl::Status& status, v1::Failure& out);

// Leaves out as much as it must for the 8 KB of trailers that gRPC clients accept.
void FitToTrailers(v1::Failure& failure);

}  // namespace roundel::router::rpc
