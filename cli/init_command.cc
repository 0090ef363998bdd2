#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/server_flags.h"
#include "cluster/init.h"
#include "cluster/layout.h"
#include "server/session.h"

namespace roundel::cli {
namespace {

struct InitFlags {
  cluster::InitOptions options;
  SettingsFlags settings;
  net::Tls tls;
  Duration timeout{};
};

absl::Status RunInit(const InitFlags& flags) {
  cluster::InitOptions options = flags.options;
  options.settings = cluster::Changed({}, flags.settings.ToChange());
  server::Session session({.seeds = options.seeds}, flags.tls);
  const Instant deadline = std::chrono::steady_clock::now() + flags.timeout;
  ASSIGN_OR_RETURN(const cluster::InitResult result,
                   session.Run(cluster::Initialise, options, deadline).get());

  const wire::Cluster& cluster = result.catalog->cluster();
  PrintLine(fmt::format("{} cluster {:016x}: {} node{}, {} partition{}",
                        result.founded ? "Founded" : "The seeds are already", cluster.id(),
                        cluster.members_size(), cluster.members_size() == 1 ? "" : "s",
                        cluster.ring_size(), cluster.ring_size() == 1 ? "" : "s"));
  // A cluster that release 0.1.0 founded has the default size, and does not say so.
  wire::Settings kept = cluster.settings();
  kept.set_split_size_bytes(cluster::SplitSize(kept));
  if (cluster::FoundingPartitions(cluster) != options.partitions ||
      kept.SerializeAsString() != options.settings.SerializeAsString()) {
    PrintNote(
        "the cluster keeps its partitions and settings, which differ from these flags; "
        "`roundel cluster set` changes settings");
  }
  return absl::OkStatus();
}

}  // namespace

void DeclareInitCommand(Command& root) {
  Command& command = root.Subcommand(
      "init", "Make a cluster of new nodes\nIt waits for the seeds, and is safe to repeat.", R"(
  roundel init --seeds 127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003)");
  InitFlags& flags = command.Runs(RunInit);
  DeclareSeeds(command, flags.options.seeds);
  command.Flag("--partitions", Integer(1, cluster::kMaxPartitions), flags.options.partitions,
               "How many to start with; they split by themselves", Command::Default("32"));
  flags.settings.Declare(command, SettingsFlags::Defaults::kAll);
  DeclareCerts(command, flags.tls);
  command.Flag("--timeout", Timeout(24h), flags.timeout, "How long to wait for the seeds",
               Command::Default("300"));
}

}  // namespace roundel::cli
