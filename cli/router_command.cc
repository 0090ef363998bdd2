#include "cli/commands.h"
#include "cli/router_flags.h"

namespace roundel::cli {
namespace {

struct RouterCommandFlags {
  std::vector<std::string> seeds;
  RouterFlags router{.audit_log = "-"};
  ServerFlags server;
};

absl::Status RunRouter(const RouterCommandFlags& flags) {
  server::Lifetime lifetime;
  server::MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  ASSIGN_OR_RETURN(const auto router, flags.router.Bind(flags.server, metrics));
  return router->Serve(flags.seeds, lifetime, [&](const server::RouterAddresses& addresses) {
    AnnounceReady("router", addresses.ToString(), metrics);
  });
}

}  // namespace

void DeclareRouterCommand(Command& root) {
  Command& command = root.Subcommand("router", "Serve the API in front of a cluster", R"(
  roundel router --seeds 127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003)");
  RouterCommandFlags& flags = command.Runs(RunRouter);
  DeclareSeeds(command, flags.seeds);
  flags.router.Declare(command);
  command.Flag("--memory", ByteCount(64 << 20), flags.router.memory_bytes,
               "For the requests and answers of all doors", DefaultSize(DefaultMemory()));
  flags.server.Declare(command, DefaultThreads());
}

}  // namespace roundel::cli
