#pragma once

#include <string>
#include <string_view>

namespace roundel::raft {

// Runs the commands of a scenario and gives its transcript: the same comments and commands, each
// followed by what it printed. scenarios/README.md lists the commands.
std::string RunScript(std::string_view script);

}  // namespace roundel::raft
