#include "base/status.h"
#include "cli/commands.h"
#include "cli/server_flags.h"
#include "node/identity.h"
#include "server/certificate_watcher.h"
#include "server/lifetime.h"
#include "server/node_server.h"

namespace roundel::cli {
namespace {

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

// Runs the node until it is stopped. DataLoss means that its folder is of no more use.
absl::Status RunFromFolder(const NodeFlags& flags, server::MetricsServer& metrics,
                           server::Lifetime& lifetime) {
  // The store is first, because peers would wait on a port that is open while it recovers.
  store::RocksOptions disk = flags.store;
  disk.keys = flags.server.encryption_keys;
  ASSIGN_OR_RETURN(auto store, server::OpenOrSalvage(flags.data_dir, disk));
  ASSIGN_OR_RETURN(const auto server,
                   server::NodeServer::Bind(flags.listen, flags.server.threads, flags.server.tls));

  node::NodeOptions options = flags.node;
  options.memory_bytes = flags.store.memory_bytes;
  server::MemberList members(flags.data_dir);
  if (!node::LoadLastCluster(*store)) options.seeds = members.With(options.seeds);
  options.address = flags.advertise.value_or(server->address().ToString());
  options.on_refusal = [&lifetime](const absl::Status& why) { lifetime.Fail(why); };
  options.on_cluster = [members](const wire::Cluster& cluster) mutable { members.Save(cluster); };
  server->Start(std::move(options), std::move(store), metrics.registry());
  AnnounceReady("node", server->address().ToString(), metrics);

  RETURN_IF_ERROR(lifetime.AwaitEnd());
  server->Drain();
  return absl::OkStatus();
}

absl::Status RunNode(const NodeFlags& flags) {
  RETURN_IF_ERROR(CheckNodeAddresses(flags));
  server::Lifetime lifetime;
  server::MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  server::CertificateWatcher certificate("cluster", flags.server.tls, metrics.registry());
  absl::Status ended = RunFromFolder(flags, metrics, lifetime);
  if (!absl::IsDataLoss(ended)) return ended;
  const std::vector<std::string> seeds = server::MemberList(flags.data_dir).With(flags.node.seeds);
  RETURN_IF_ERROR(server::ReplaceFolder(flags.data_dir, ended, seeds, flags.server.tls));
  lifetime.Resume();
  return RunFromFolder(flags, metrics, lifetime);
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
               "For caches, write buffers and queues", DefaultSize(DefaultMemory()));
  command.Flag("--log-retention", ByteCount(1 << 10), flags.node.log_retention_bytes,
               "Log that a partition keeps for a lagging replica", Command::Default("16MiB"));
  command.Switch("--accept-old-folder", flags.node.accept_outdated,
                 "Run from a folder that was found to be an old copy");
  flags.server.Declare(command, DefaultThreads());
}

}  // namespace roundel::cli
