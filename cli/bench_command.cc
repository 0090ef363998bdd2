#include "bench/bench.h"
#include "cli/commands.h"
#include "cli/secret_files.h"

namespace roundel::cli {
namespace {

// A flag whose default is the value that bench::Options gives it.
template <typename T>
void DeclarePreset(Command& command, const std::string& name, const Syntax<T>& syntax, T& option,
                   const std::string& help) {
  command.Flag(name, syntax, option, help, Command::Default(fmt::format("{}", option)));
}

void DeclareWorkload(Command& command, bench::Options& options) {
  DeclarePreset(command, "--workload", Text("NAME"), options.workload,
                "YCSB's a to f, or put, get, query, reverse, counter, indexed or transact");
  command.Flag("--distribution", Text("NAME"), options.distribution,
               "uniform, zipfian or latest (default: the workload's)");
  DeclarePreset(command, "--keys", Integer<uint64_t>(), options.keys,
                "How many items; 1 makes a hot key");
  DeclarePreset(command, "--value-bytes", Integer<uint32_t>(), options.value_bytes,
                "The size of each item's value");
  command.Switch("--eventual", options.eventual, "Make eventually consistent reads");
  command.Switch("--no-preload", options.skip_preload, "Use the items of an earlier run");
  DeclarePreset(command, "--seed", Integer<uint64_t>(), options.seed,
                "Of operations, keys and values");
}

void DeclarePace(Command& command, bench::Options& options) {
  DeclarePreset(command, "--concurrency", Integer<uint32_t>(), options.concurrency,
                "The most requests in flight");
  command.Flag("--rate", Decimal("N"), options.rate,
               "Operations a second (default: as many as are answered)");
  DeclarePreset(command, "--seconds", Decimal("SECONDS"), options.seconds, "How long to measure");
  command.Flag("--operations", Integer<uint64_t>(), options.operations,
               "Stop early after this many");
  DeclarePreset(command, "--warmup", Decimal("SECONDS"), options.warmup_seconds,
                "Load before measuring");
  DeclarePreset(command, "--timeout", Decimal("SECONDS"), options.timeout_seconds,
                "For each request");
}

}  // namespace

void DeclareBenchCommand(Command& root) {
  Command& command = root.Subcommand("bench", "Apply load, and report throughput and latency", R"(
  roundel bench --workload put
  roundel bench --workload b --distribution uniform --rate 2000 --seconds 30 --json)");
  bench::Options& options = command.Runs(bench::Run);
  command.Flag("--endpoint", Addresses(), options.endpoints,
               "Routers, used in turn (default: 127.0.0.1:8001, or :8000 for http)");
  DeclarePreset(command, "--target", Text("NAME"), options.target, "grpc, stream, http or etcd");
  DeclareSecurity(command, options.security);
  DeclarePreset(command, "--region", Text("NAME"), options.region, "Of the signatures of http");
  command.Flag("--table", Text("NAME"), options.table,
               "Created if missing (default: bench, or bench_ordered for scans)");
  DeclareWorkload(command, options);
  DeclarePace(command, options);
  command.Switch("--subscribe", options.subscribe,
                 "Time each put until the table's stream brings it");
  command.Switch("--json", options.json, "Print the report as JSON");
  command.Switch("--quiet", options.quiet, "Print no progress");
}

}  // namespace roundel::cli
