#pragma once

#include <absl/status/status.h>

#include "base/task.h"
#include "roundel/v1/roundel.pb.h"
#include "router/router.h"

namespace roundel::router::rpc {

// Translates the request in `in`, which must hold one, has it carried out, and puts its response
// in `out`. The request's strings are moved away.
Task<absl::Status> Dispatch(Router& router, const Caller& caller, v1::PipelineRequest& in,
                            v1::PipelineResponse& out, Admission::Ticket& ticket);

}  // namespace roundel::router::rpc
