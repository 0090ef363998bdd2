#include <absl/strings/str_join.h>

#include <map>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/server_flags.h"
#include "cluster/recover.h"
#include "server/session.h"

namespace roundel::cli {
namespace {

struct RecoverFlags {
  std::vector<std::string> seeds;
  std::vector<std::string> give_up;
  bool accepted = false;
  Duration timeout{};
  net::Tls tls;
};

void PrintLosses(const cluster::Recovery& recovery) {
  std::map<std::string, std::vector<uint64_t>> by_survivor;
  for (const auto& [partition, survivor] : recovery.losses) {
    by_survivor[survivor].push_back(partition.value);
  }
  PrintLine(fmt::format("{} of {} partitions have lost their majority.", recovery.losses.size(),
                        recovery.catalog.cluster().ring_size()));
  for (const auto& [survivor, partitions] : by_survivor) {
    const std::string list = absl::StrJoin(partitions, ", ");
    PrintLine(survivor.empty()
                  ? fmt::format("- No replica is left of {}: ALL their items are lost.", list)
                  : fmt::format("- {} go on from {}. Acknowledged writes that it had yet to "
                                "receive are lost.",
                                list, survivor));
  }
  if (!recovery.losses.empty()) {
    PrintLine(
        "- Where writes are lost, a transaction may be partly applied, a global index may differ "
        "from its table, and a stream may lack records that were read from it.");
  }
  PrintLine(
      recovery.catalog_lost
          ? "- The catalog has lost its majority: the last changes to tables and keys may be lost."
          : "- Changes to tables and keys that are made while this command runs may be lost.");
}

absl::Status RunRecover(const RecoverFlags& flags) {
  server::Session session({.seeds = flags.seeds}, flags.tls);
  const Instant deadline = std::chrono::steady_clock::now() + flags.timeout;
  ASSIGN_OR_RETURN(const cluster::Recovery recovery,
                   session.Run(cluster::PlanRecovery, flags.give_up, deadline).get());
  PrintLosses(recovery);
  if (!flags.accepted) {
    return absl::FailedPreconditionError(
        "nothing was changed; if those nodes will never return, add --accept-data-loss");
  }
  RETURN_IF_ERROR(session.Run(cluster::Recover, recovery, deadline).get());
  PrintLine("Recovered. Start new nodes, until there are at least three.");
  return absl::OkStatus();
}

}  // namespace

void DeclareRecoverCommand(Command& root) {
  Command& command = root.Subcommand("recover",
                                     "Go on from the survivors when a majority is lost for good\n"
                                     "It says what may be missing, and acts only if told to.",
                                     R"(
  roundel recover --seeds 127.0.0.1:7001 --give-up 127.0.0.1:7002,127.0.0.1:7003)");
  RecoverFlags& flags = command.Runs(RunRecover);
  DeclareSeeds(command, flags.seeds);
  command.Flag("--give-up", Addresses(), flags.give_up,
               "The lost nodes, which may never run again");
  command.Switch("--accept-data-loss", flags.accepted, "Do it");
  command.Flag("--timeout", Timeout(24h), flags.timeout, "How long to wait",
               Command::Default("60"));
  DeclareCerts(command, flags.tls);
}

}  // namespace roundel::cli
