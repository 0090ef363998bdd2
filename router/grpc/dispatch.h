#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "base/task.h"
#include "roundel/v1/roundel.pb.h"
#include "router/router.h"

namespace roundel::router::rpc {

// Translates the request in `in`, which must hold one, has it carried out, and puts its response
// in `out`. The request's strings are moved away.
Task<absl::Status> Dispatch(Router& router, const Caller& caller, v1::PipelineRequest& in,
                            v1::PipelineResponse& out, Admission::Ticket& ticket);
// The same for the bytes of a BatchWriteItemRequest. They are parsed a write at a time, since as
// messages and trees they could take 400 MB.
Task<absl::Status> DispatchLargeBatch(Router& router, Caller caller, std::string_view bytes,
                                      v1::PipelineResponse& out, Admission::Ticket& ticket);

}  // namespace roundel::router::rpc
