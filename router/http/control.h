// The routes by which tests control `roundel dev --in-memory`; see docs/dev.md.
#pragma once

#include <string_view>

#include "base/task.h"
#include "router/dynamodb/protocol.h"
#include "router/router.h"

namespace roundel::router::http {

inline constexpr std::string_view kControlPrefix = "/_roundel/";
// As policies and the logs know them.
inline constexpr Operation kControlOperation{.name = "ControlDev", .action = "roundel:ControlDev"};

// Answers a POST to a `target` with that prefix. The views must last until the task ends.
Task<dynamodb::Response> Control(Router& router, Caller caller, std::string_view target,
                                 std::string_view body);

}  // namespace roundel::router::http
