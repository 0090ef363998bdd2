#include <algorithm>

#include "cli/commands.h"
#include "cli/router_flags.h"
#include "cluster/init.h"
#include "node/store/rocks_store.h"
#include "server/dev_cluster.h"

namespace roundel::cli {
namespace {

constexpr int kMaxDevNodes = 16;

struct DevFlags {
  server::DevOptions cluster;
  SettingsFlags settings;
  RouterFlags router{
      .http = {.on_by_default = true}, .console_by_default = true, .wait_for_indexes = true};
  ServerFlags server;
};

absl::Status RunDev(const DevFlags& flags) {
  server::Lifetime lifetime;
  server::MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  server::DevCluster cluster;
  ASSIGN_OR_RETURN(const auto router, flags.router.Bind(flags.server, metrics));

  server::DevOptions options = flags.cluster;
  // Capacity is as this run's flags say. The rest is kept, since a shorter retention deletes data.
  options.settings = flags.settings.ToChange();
  options.settings.set_no_throttle(flags.settings.no_throttle);
  options.tls = flags.server.tls;
  options.encryption_keys = flags.server.encryption_keys;
  options.threads = flags.server.threads;
  RETURN_IF_ERROR(cluster.Start(options, metrics.registry(), lifetime));
  return router->Serve(cluster.seeds(), lifetime, [&](std::string_view addresses) {
    AnnounceReady("dev", addresses, metrics);
  });
}

}  // namespace

void DeclareDevCommand(Command& root) {
  Command& command = root.Subcommand("dev", "Run a whole cluster in one process", R"(
  roundel dev
  roundel dev --data-dir /tmp/scratch --nodes 1 --no-throttle)");
  DevFlags& flags = command.Runs(RunDev);
  command.Flag("--data-dir", Folder(), flags.cluster.data_dir, "Keeps the data between runs",
               Command::Default("roundel-data"));
  command.Flag("--nodes", Integer(1, kMaxDevNodes), flags.cluster.nodes,
               fmt::format("Fixed by the first run (default: {})", server::kDefaultDevNodes));
  command.Flag("--partitions", Integer(1, cluster::kMaxPartitions), flags.cluster.partitions,
               fmt::format("How many to start with (default: {}, or one for each loop)",
                           server::kDefaultDevPartitions));
  command.Flag("--memory", ByteCount(store::kMinMemoryBytes), flags.cluster.memory_bytes,
               "For each node", DefaultSize(DefaultDevMemory()));
  flags.settings.Declare(command, SettingsFlags::Defaults::kCapacity);
  flags.router.Declare(command);
  // The nodes and the router share the cores.
  flags.server.Declare(command,
                       std::max<size_t>(DefaultThreads() / (server::kDefaultDevNodes + 1), 1));
}

}  // namespace roundel::cli
