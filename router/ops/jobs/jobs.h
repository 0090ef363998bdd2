// What the operations on exports, imports and schedules share.
#pragma once

#include <string>

#include "roundel/v1/job.pb.h"
#include "router/ops/context.h"

namespace roundel::router {

// Checks the job's bucket and prefix, and that the cluster can do it, and then asks the catalog to
// record it. Yields the catalog's reply, whatever its outcome.
Answer<wire::Reply> StartJob(Context context, wire::Job job, std::string request_id);

v1::JobFailure FailureOf(const wire::Job& job);

}  // namespace roundel::router
