#include "cli/transfer_flags.h"

#include "base/interruption.h"

namespace roundel::cli {

void DeclareTable(Command& command, transfer::TableOptions& table, const std::string& help) {
  constexpr size_t kMostParallel = 64;
  command.Flag("TABLE", Text("NAME"), table.name, help, Command::Required());
  command.Flag("--parallel", Integer<size_t>(1, kMostParallel), table.parallel,
               "Requests at a time", Command::Default("8"));
  DeclareRemote(command, table.remote);
}

void DeclareMaxErrors(Command& command, uint64_t& max_errors) {
  command.Flag("--max-errors", Integer<uint64_t>(1), max_errors, "Stop at this many bad records",
               Command::Default("100"));
}

transfer::StorageOptions StorageOptionsOf(const transfer::Remote& remote) {
  return {.patience = remote.timeout, .keep_going = InterruptionStatus, .retry = !remote.no_retry};
}

Syntax<char> Delimiter() {
  return Choice<char>("CHARACTER", {{",", ','}, {";", ';'}, {"|", '|'}, {"tab", '\t'}});
}

}  // namespace roundel::cli
