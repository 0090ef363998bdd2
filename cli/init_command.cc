#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/server_flags.h"
#include "cluster/init.h"
#include "server/session.h"

namespace roundel::cli {
namespace {

struct InitFlags {
  cluster::InitOptions options;
  SettingsFlags settings;
  uint32_t dead_after_seconds = 0;
  uint32_t scrub_every_seconds = 0;
  net::Tls tls;
  Duration timeout{};
};

absl::Status RunInit(const InitFlags& flags) {
  cluster::InitOptions options = flags.options;
  options.settings = flags.settings.ToSettings();
  options.settings.set_dead_after_seconds(flags.dead_after_seconds);
  options.settings.set_scrub_every_seconds(flags.scrub_every_seconds);
  server::Session session({.seeds = options.seeds}, flags.tls);
  const Instant deadline = std::chrono::steady_clock::now() + flags.timeout;
  ASSIGN_OR_RETURN(const cluster::InitResult result,
                   session.Run(cluster::Initialise, options, deadline).get());

  const wire::Cluster& cluster = result.catalog->cluster();
  PrintLine(fmt::format("{} cluster {:016x}: {} node{}, {} partition{}",
                        result.founded ? "Founded" : "The seeds are already", cluster.id(),
                        cluster.members_size(), cluster.members_size() == 1 ? "" : "s",
                        cluster.ring_size(), cluster.ring_size() == 1 ? "" : "s"));
  if (cluster.ring_size() != options.partitions ||
      cluster.settings().SerializeAsString() != options.settings.SerializeAsString()) {
    PrintNote("the cluster keeps its partitions and settings, which differ from these flags");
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
               "Fixed for the cluster's life", Command::Default("32"));
  flags.settings.Declare(command);
  command.Flag("--dead-after", Integer<uint32_t>(4, 365 * 86'400), flags.dead_after_seconds,
               "Seconds of silence before a node's replicas are rebuilt", Command::Default("300"));
  command.Flag("--scrub-every", Integer<uint32_t>(1, 365 * 86'400), flags.scrub_every_seconds,
               "Seconds between comparisons of a partition's replicas", Command::Default("86400"));
  DeclareCerts(command, flags.tls);
  command.Flag("--timeout", Timeout(24h), flags.timeout, "How long to wait for the seeds",
               Command::Default("300"));
}

}  // namespace roundel::cli
