#pragma once

#include <string_view>

#include "base/task.h"
#include "net/http/message.h"
#include "router/dynamodb/protocol.h"

namespace roundel::router::console {

// Answers POST /api/OPERATION, as the caller whose key it bears. Each operation only reads, and is
// passed to one of the front doors' own handlers, so the same rules of access apply.
Task<dynamodb::Response> AnswerCall(Scheduler& scheduler, std::string_view operation,
                                    const net::http::Message& request);

}  // namespace roundel::router::console
