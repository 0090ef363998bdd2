#include <absl/synchronization/mutex.h>

#include "cli/commands.h"

namespace roundel::cli {
namespace {

// In the order of --help.
void DeclareAll(Command& root) {
  DeclareDevCommand(root);
  DeclareNodeCommand(root);
  DeclareInitCommand(root);
  DeclareRouterCommand(root);
  DeclarePingCommand(root);
  DeclareStatusCommand(root);
  DeclareTableCommands(root);
  DeclareItemCommands(root);
  DeclarePageCommands(root);
  DeclareTransactCommands(root);
  DeclareSqlCommand(root);
  DeclareWatchCommand(root);
  DeclareBenchCommand(root);
}

}  // namespace
}  // namespace roundel::cli

int main(int argc, char** argv) {
  // Debian's abseil tracks the order of every lock that gRPC takes, even in a release build.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return roundel::cli::Command::Main(argc, argv, roundel::cli::DeclareAll);
}
