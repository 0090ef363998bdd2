#include "base/log.h"
#include "cli/commands.h"
#include "cli/serve/lifetime.h"
#include "cli/serve/node_server.h"
#include "cli/serve/session.h"
#include "cli/server_flags.h"
#include "cluster/health.h"
#include "node/store/rocks_store.h"

namespace roundel::cli {
namespace {

constexpr Duration kLongestWaitForOthers = 5s;

struct NodeFlags {
  std::string data_dir;
  net::Address listen;
  std::optional<std::string> advertise;
  node::NodeOptions node;
  store::RocksOptions store;
  ServerFlags server;
};

absl::Status CheckNodeAddresses(const NodeFlags& flags) {
  RETURN_IF_ERROR(flags.server.CheckExposure("--listen", flags.listen));
  ASSIGN_OR_RETURN(const net::Address advertised,
                   net::ParseAddress(flags.advertise.value_or(flags.listen.ToString())));
  if (!advertised.IsWildcard()) return absl::OkStatus();
  return Invalid("others cannot dial {}; give --advertise the HOST:PORT where they reach this node",
                 advertised.ToString());
}

// A damaged folder is given up only if the others hold everything without it. The node then joins
// them as a new one.
absl::StatusOr<std::unique_ptr<store::RocksStore>> OpenOrReplace(const NodeFlags& flags) {
  auto store = store::RocksStore::Open(flags.data_dir, flags.store);
  if (!absl::IsDataLoss(store.status())) return store;
  Session session({.seeds = flags.node.seeds}, flags.server.tls);
  const Instant deadline = std::chrono::steady_clock::now() + kLongestWaitForOthers;
  if (!session.Run(cluster::AwaitLeaders, deadline).get().ok()) {
    return WithContext(store.status(),
                       "the other nodes do not serve every partition without this one");
  }
  LogWarning("the data in {0} is damaged, and is now in {0}/damaged; joining as a new node",
             flags.data_dir);
  RETURN_IF_ERROR(store::RocksStore::SetDataAside(flags.data_dir));
  return store::RocksStore::Open(flags.data_dir, flags.store);
}

absl::Status RunNode(const NodeFlags& flags) {
  RETURN_IF_ERROR(CheckNodeAddresses(flags));
  Lifetime lifetime;
  MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  // The store is first, because peers would wait on a port that is open while it recovers.
  ASSIGN_OR_RETURN(auto store, OpenOrReplace(flags));
  ASSIGN_OR_RETURN(const auto server,
                   NodeServer::Bind(flags.listen, flags.server.threads, flags.server.tls));

  node::NodeOptions options = flags.node;
  options.address = flags.advertise.value_or(server->address().ToString());
  options.on_refusal = [&lifetime](const absl::Status& why) { lifetime.Fail(why); };
  server->Start(std::move(options), std::move(store), metrics.registry());
  AnnounceReady("node", server->address().ToString(), metrics);

  RETURN_IF_ERROR(lifetime.AwaitEnd());
  server->Drain();
  return absl::OkStatus();
}

}  // namespace

void DeclareNodeCommand(Command& root) {
  Command& command = root.Subcommand("node", "Run a storage node", R"(
  roundel node --data-dir data1 --listen 127.0.0.1:7001 \
      --seeds 127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003)");
  NodeFlags& flags = command.Runs(RunNode);
  command.Flag("--data-dir", Folder(), flags.data_dir, "Made if it is missing",
               Command::Required());
  command.Flag("--listen", ListenAddress(), flags.listen, "For routers and other nodes",
               Command::Required());
  DeclareSeeds(command, flags.node.seeds);
  command.Flag("--advertise", Address(), flags.advertise,
               "Where others reach this node (default: --listen)");
  command.Flag("--zone", Text("NAME"), flags.node.zone, "Replicas are spread over zones");
  command.Flag("--memory", ByteCount(store::kMinMemoryBytes), flags.store.memory_bytes,
               "For RocksDB's cache and write buffers", Command::Default("1GiB"));
  command.Flag("--log-retention", ByteCount(1 << 10), flags.node.log_retention_bytes,
               "Log that a partition keeps for a lagging replica", Command::Default("16MiB"));
  flags.server.Declare(command, DefaultThreads());
}

}  // namespace roundel::cli
