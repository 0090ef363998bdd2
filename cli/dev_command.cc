#include <algorithm>

#include "cli/commands.h"
#include "cli/router_server.h"
#include "cli/serve/dev_cluster.h"
#include "cluster/init.h"
#include "node/store/rocks_store.h"

namespace roundel::cli {
namespace {

constexpr int kMaxDevNodes = 16;

struct DevFlags {
  DevOptions cluster;
  SettingsFlags settings;
  RouterFlags router{
      .http = {.on_by_default = true}, .console_by_default = true, .wait_for_indexes = true};
  ServerFlags server;
};

absl::Status RunDev(const DevFlags& flags) {
  Lifetime lifetime;
  MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  DevCluster cluster;
  ASSIGN_OR_RETURN(const auto router, RouterServer::Bind(flags.router, flags.server, metrics));

  DevOptions options = flags.cluster;
  options.settings = flags.settings.ToSettings();
  options.tls = flags.server.tls;
  options.threads = flags.server.threads;
  RETURN_IF_ERROR(cluster.Start(options, metrics.registry(), lifetime));
  return router->Serve("dev", cluster.seeds(), lifetime);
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
               fmt::format("Fixed by the first run (default: {})", kDefaultDevNodes));
  command.Flag("--partitions", Integer(1, cluster::kMaxPartitions), flags.cluster.partitions,
               fmt::format("Fixed by the first run (default: {})", kDefaultDevPartitions));
  command.Flag("--memory", ByteCount(store::kMinMemoryBytes), flags.cluster.memory_bytes,
               "For each node", Command::Default("256MiB"));
  flags.settings.Declare(command);
  flags.router.Declare(command);
  // The nodes and the router share the cores.
  flags.server.Declare(command, std::max<size_t>(DefaultThreads() / (kDefaultDevNodes + 1), 1));
}

}  // namespace roundel::cli
