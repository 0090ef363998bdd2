// What the commands that call a router have in common.
#pragma once

#include "cli/command.h"
#include "transfer/remote.h"

namespace roundel::cli {

using transfer::Explain;
using transfer::Remote;

inline constexpr const char* kDefaultEndpoint = "127.0.0.1:8001";

void DeclareRemote(Command& command, Remote& remote);

}  // namespace roundel::cli
