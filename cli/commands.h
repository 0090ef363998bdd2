// Each of these adds commands, which docs/cli.md describes, from the file of its name.
#pragma once

#include "cli/command.h"

namespace roundel::cli {

void DeclareDevCommand(Command& root);
void DeclareNodeCommand(Command& root);
void DeclareInitCommand(Command& root);
void DeclareRouterCommand(Command& root);
void DeclareCertsCommand(Command& root);
void DeclareKeyCommands(Command& root);
void DeclarePolicyCommands(Command& root);
void DeclareEncryptionCommands(Command& root);
void DeclareEnvCommand(Command& root);
void DeclarePingCommand(Command& root);
void DeclareStatusCommand(Command& root);
void DeclareTopCommand(Command& root);
// cluster and split.
void DeclareClusterCommands(Command& root);
void DeclareDecommissionCommand(Command& root);
void DeclareVerifyCommand(Command& root);
void DeclareRecoverCommand(Command& root);
void DeclareUpgradeCommands(Command& root);
void DeclareTableCommands(Command& root);
// table restore, table rewind and history, in recovery_commands.cc.
void DeclareTableRecoveryCommands(Command& table);
void DeclareHistoryCommand(Command& root);
// put, get, update and delete.
void DeclareItemCommands(Command& root);
// query and scan.
void DeclarePageCommands(Command& root);
void DeclareSearchCommand(Command& root);
void DeclareTransactCommands(Command& root);
void DeclareSqlCommand(Command& root);
void DeclareWatchCommand(Command& root);
void DeclareTriggerCommands(Command& root);
void DeclareImportCommand(Command& root);
void DeclareExportCommand(Command& root);
void DeclareCopyCommand(Command& root);
void DeclareBackupCommand(Command& root);
void DeclareRestoreCommand(Command& root);
void DeclareBenchCommand(Command& root);
void DeclareCompletionCommand(Command& root);

}  // namespace roundel::cli
