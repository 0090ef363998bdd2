// Each of these adds commands, which docs/cli.md describes, from the file of its name.
#pragma once

#include "cli/command.h"

namespace roundel::cli {

void DeclareDevCommand(Command& root);
void DeclareNodeCommand(Command& root);
void DeclareInitCommand(Command& root);
void DeclareRouterCommand(Command& root);
void DeclarePingCommand(Command& root);
void DeclareStatusCommand(Command& root);
void DeclareTableCommands(Command& root);
// put, get, update and delete.
void DeclareItemCommands(Command& root);
// query and scan.
void DeclarePageCommands(Command& root);
void DeclareTransactCommands(Command& root);
void DeclareSqlCommand(Command& root);
void DeclareWatchCommand(Command& root);
void DeclareBenchCommand(Command& root);

}  // namespace roundel::cli
