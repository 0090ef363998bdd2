#include <algorithm>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/router_flags.h"
#include "cli/seed_folder.h"
#include "cluster/init.h"
#include "node/store/rocks_store.h"
#include "server/dev_cluster.h"
#include "server/local_router.h"
#include "server/memory_cluster.h"
#include "server/resident_pages.h"
#include "server/throttle_advice.h"

namespace roundel::cli {
namespace {

constexpr int kMaxDevNodes = 16;
constexpr const char* kDefaultDevFolder = "roundel-data";
constexpr uint32_t kAwsReadUnitBytes = 4096;

struct DevFlags {
  server::DevOptions cluster;
  SettingsFlags settings;
  RouterFlags router{
      .http = {.on_by_default = true}, .console_by_default = true, .wait_for_indexes = true};
  ServerFlags server;

  bool in_memory = false;
  bool isolate = false;
  bool json = false;
  std::vector<SeedTable> seed;
  router::FaultRates faults;
};

absl::Status CheckDevFlags(const DevFlags& flags) {
  if (flags.in_memory && !flags.cluster.data_dir.empty()) {
    return Invalid("--in-memory keeps no files, so it takes no --data-dir");
  }
  if (flags.in_memory && flags.cluster.nodes.value_or(1) != 1) {
    return Invalid("--in-memory runs one node, so it takes no other --nodes");
  }
  if (flags.isolate && !flags.in_memory) return Invalid("--isolate needs --in-memory");
  if (flags.isolate && (flags.router.jobs || flags.router.http.access_key)) {
    return Invalid("--jobs and --access-key are not supported with --isolate");
  }
  return absl::OkStatus();
}

server::DevOptions DevOptionsOf(const DevFlags& flags, server::ThrottleAdvice& advice) {
  server::DevOptions options = flags.cluster;
  if (options.data_dir.empty()) options.data_dir = kDefaultDevFolder;
  // Capacity is as this run's flags say. The rest is kept, since a shorter retention deletes data.
  options.settings = flags.settings.ToChange();
  options.settings.set_no_throttle(flags.settings.no_throttle);
  options.tls = flags.server.tls;
  options.encryption_keys = flags.server.encryption_keys;
  options.threads = flags.server.threads;
  options.on_throttle = std::bind_front(&server::ThrottleAdvice::Give, &advice);
  return options;
}

// No address holds a character that JSON escapes, since each has been bound.
void AnnounceAsJson(const server::RouterAddresses& router, const server::MetricsServer& metrics) {
  PrintLine(fmt::format(R"({{"dynamodb":"{}","grpc":"{}","console":"{}"{}}})", router.dynamodb_url,
                        router.grpc, router.console_url,
                        metrics.url().empty() ? "" : R"(,"metrics":")" + metrics.url() + '"'));
}

absl::Status RunDev(const DevFlags& flags) {
  RETURN_IF_ERROR(CheckDevFlags(flags));
  server::Lifetime lifetime;
  server::MetricsServer metrics;
  RETURN_IF_ERROR(flags.server.ServeMetrics(metrics));
  server::ThrottleAdvice advice;
  const server::DevOptions options = DevOptionsOf(flags, advice);
  server::DevCluster on_disk;
  server::MemoryClusters in_memory(options, metrics.registry(), lifetime);
  router::Sandboxes sandboxes(flags.in_memory ? &in_memory : nullptr, flags.isolate, flags.faults);
  ASSIGN_OR_RETURN(const auto router, flags.router.Bind(flags.server, metrics, &sandboxes));

  std::vector<std::string> nodes;
  if (flags.in_memory) {
    ASSIGN_OR_RETURN(nodes.emplace_back(), in_memory.Start());
  } else {
    RETURN_IF_ERROR(on_disk.Start(options, metrics.registry(), lifetime));
    nodes = on_disk.seeds();
  }
  // Before the doors open, so that neither a client nor a health check finds the seed half loaded.
  if (!flags.seed.empty() && !lifetime.ended()) {
    server::LocalRouter loader(nodes, router->name(), options.tls);
    RETURN_IF_ERROR(LoadSeedTables(flags.seed, loader));
  }
  if (flags.in_memory) in_memory.KeepState();

  return router->Serve(nodes, lifetime, [&](const server::RouterAddresses& addresses) {
    if (flags.json) {
      AnnounceAsJson(addresses, metrics);
    } else {
      AnnounceReady("dev", addresses.ToString(), metrics);
    }
    if (flags.in_memory) server::ReleaseStartupPages();
  });
}

Syntax<double> Share() {
  return {"SHARE", [](std::string_view text) -> absl::StatusOr<double> {
            absl::StatusOr<double> share = Decimal("SHARE").parse(text);
            if (share.ok() && *share <= 1) return share;
            return Invalid("'{:.60}' is not a number from 0 to 1", text);
          }};
}

void DeclareFlagsForTests(Command& command, DevFlags& flags) {
  command.Preset("--in-memory", "Keep no files, and serve POST /_roundel/reset", [&flags] {
    flags.in_memory = true;
    flags.server.threads = 1;
  });
  command.Preset("--any-port", "Listen on port 0, so on ports that are free, and add --json",
                 [&flags] {
                   flags.router.grpc = {.host = "127.0.0.1"};
                   flags.router.console = flags.router.http.address = flags.router.grpc;
                   flags.json = true;
                 });
  command.Preset("--like-aws", "Use AWS's read unit, and let global indexes lag as AWS's do",
                 [&flags] {
                   flags.settings.read_unit_bytes = kAwsReadUnitBytes;
                   flags.router.wait_for_indexes = false;
                 });
  command.Switch("--json", flags.json, "When ready, print the addresses as JSON");
  command.Switch("--isolate", flags.isolate,
                 "With --in-memory, give each access key id tables of its own");
  command.Flag("--seed", ReadFrom<std::vector<SeedTable>>(Folder(), ReadSeedFolder), flags.seed,
               "Make the tables NAME.json, with the items NAME.jsonl");
  command.Flag("--inject-throttles", Share(), flags.faults.throttles,
               "Throttle this share of the requests on items, from 0 to 1");
  command.Flag("--inject-unprocessed", Share(), flags.faults.unprocessed,
               "Leave this share of a batch's items unprocessed");
  command.Flag("--inject-seed", Integer<uint64_t>(), flags.faults.seed,
               "Chooses which requests and items those are", Command::Default("0"));
}

}  // namespace

void DeclareDevCommand(Command& root) {
  Command& command = root.Subcommand("dev", "Run a whole cluster in one process", R"(
  roundel dev
  roundel dev --in-memory --no-throttle
  roundel dev --in-memory --any-port --isolate --seed tests/seed)");
  DevFlags& flags = command.Runs(RunDev);
  DeclareFlagsForTests(command, flags);
  command.Flag("--data-dir", Folder(), flags.cluster.data_dir,
               fmt::format("Keeps the data between runs (default: {})", kDefaultDevFolder));
  command.Flag("--nodes", Integer(1, kMaxDevNodes), flags.cluster.nodes,
               fmt::format("Fixed by the first run (default: {})", server::kDefaultDevNodes));
  command.Flag("--partitions", Integer(1, cluster::kMaxPartitions), flags.cluster.partitions,
               fmt::format("How many to start with (default: {}, or one for each loop)",
                           server::kDefaultDevPartitions));
  command.Flag("--memory", ByteCount(store::kMinMemoryBytes), flags.cluster.memory_bytes,
               "For each node; with --in-memory, for its data", DefaultSize(DefaultDevMemory()));
  flags.settings.Declare(command, SettingsFlags::Defaults::kCapacity);
  flags.router.Declare(command);
  // The nodes and the router share the cores.
  flags.server.Declare(command,
                       std::max<size_t>(DefaultThreads() / (server::kDefaultDevNodes + 1), 1));
}

}  // namespace roundel::cli
